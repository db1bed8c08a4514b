//! Random ids, and the limit on names.

use crate::Error;

/// Such as `d-3f9c0a1b2c4d5e6f`: short enough to type, and too long to guess.
pub(crate) fn new_id(prefix: &str) -> Result<String, Error> {
    Ok(format!("{prefix}-{}", random_hex::<8>()?))
}

pub(crate) fn random_hex<const BYTES: usize>() -> Result<String, Error> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Store(format!("the system has no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}

const LONGEST_NAME: usize = 256;

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    match name.len() {
        1..=LONGEST_NAME => Ok(()),
        _ => Err(Error::Invalid(format!(
            "the {what} needs a name of 1 to {LONGEST_NAME} bytes"
        ))),
    }
}
