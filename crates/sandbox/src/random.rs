//! Names and passwords that cannot be guessed.

use std::io;

pub fn random_hex() -> io::Result<String> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex::encode(bytes))
}

/// Takes as long wherever the two differ.
pub fn is_same_secret(one: &[u8], other: &[u8]) -> bool {
    let differences = one.iter().zip(other).fold(0, |all, (a, b)| all | a ^ b);
    one.len() == other.len() && std::hint::black_box(differences) == 0
}
