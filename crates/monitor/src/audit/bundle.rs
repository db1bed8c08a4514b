//! An evidence pack for one decision, which verifies with no state folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluicegate_core::{ApprovalState, argument_digest};

use super::checkpoint::{Checkpoint, Kept};
use super::explain::{Dossier, Explanation};
use crate::signing::keys::{Claims, PublicKeys};
use crate::store::tables::audit::Envelope;
use crate::store::tables::{audit, search};
use crate::{Error, Store};

const FORMAT: i64 = 1;

#[derive(Serialize, Deserialize)]
struct Contents {
    decision_id: String,
    requests: BTreeMap<String, String>,
    approval: Option<ApprovalState>,
    chain: String,
    /// The sequence number of the first link.
    sequence: i64,
    previous_hash: String,
    /// An unbroken stretch of the chain, up to a checkpoint.
    links: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Link {
    Payload(String),
    /// An event that has no bearing on the decision, and so is not disclosed.
    PayloadHash(String),
}

/// A signature over the bundle's contents. Without it, anybody could hide an event by swapping it for its hash.
#[derive(Serialize, Deserialize)]
struct Seal {
    contents_digest: String,
    /// The hash of the last link.
    hash: String,
    iat: i64,
}

impl Claims for Seal {
    const TYPE: &'static str = "sluicegate-bundle+jwt";
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VerifiedBundle {
    /// The thumbprint of each key that was trusted.
    pub key_ids: Vec<String>,
    /// How many externally kept checkpoints the bundle agrees with.
    pub checkpoints: usize,
    /// Worked out anew from the verified events.
    pub explanation: Explanation,
}

impl Store {
    /// Verifies the log, and packs the events behind [`explain`](Self::explain). If no checkpoint
    /// covers them yet, one is made as by [`checkpoint`](Self::checkpoint).
    pub fn bundle(&self, decision_id: &str, copy: Option<&Path>) -> Result<Value, Error> {
        self.tidy()?;
        let mut dossier = self.read(|db| self.dossier(db, decision_id))?;
        // Leave the arguments out: only an approver may see them, and no event could prove them.
        dossier.arguments = None;
        self.verify()?;
        let sequence_of = |event: &Value| event["sequence"].as_i64();
        let disclosed: BTreeSet<i64> = dossier.events.iter().filter_map(sequence_of).collect();
        let [first, last] =
            [disclosed.first(), disclosed.last()].map(|it| it.copied().unwrap_or(0));
        let chain = dossier
            .events
            .first()
            .and_then(|event| event["chain"].as_str());
        let chain = chain.unwrap_or_default().to_owned();
        let next_checkpoint = || {
            let all = self.checkpoints(&Kept::default())?.into_iter();
            let covering = all.filter(|it| it.chain == chain && it.sequence >= last);
            Ok::<_, Error>(covering.map(|it| it.sequence).min())
        };
        if next_checkpoint()?.is_none() {
            self.sign_heads(true, copy)?;
        }
        let end = next_checkpoint()?.unwrap_or(last);
        let stretch = self.read(|db| search::stretch(db, &chain, first, end, &disclosed))?;
        let hash = stretch.last().map(|event| event.hash.clone());
        let previous_hash = stretch.first().map(|event| event.envelope.previous.clone());
        let link = |event: audit::Event| match event.payload {
            Some(payload) => Link::Payload(payload),
            None => Link::PayloadHash(event.envelope.payload_hash),
        };
        let mut contents = json!({ "explanation": dossier.explain()? });
        contents["evidence"] = json!(Contents {
            decision_id: dossier.decision_id,
            requests: dossier.requests,
            approval: dossier.approval,
            chain,
            sequence: first,
            previous_hash: previous_hash.unwrap_or_default(),
            links: stretch.into_iter().map(link).collect(),
        });
        let signer = self.signer()?;
        let seal = signer.sign(&Seal {
            contents_digest: argument_digest(&contents),
            hash: hash.unwrap_or_default(),
            iat: Timestamp::now().as_second(),
        });
        let mut bundle =
            json!({ "format": FORMAT, "keys": signer.public().to_json()["keys"], "seal": seal });
        bundle["contents"] = contents;
        Ok(bundle)
    }
}

/// Checks a bundle's seal and its stretch of the chain, and that it agrees with what was `kept`.
pub fn verify_bundle(bundle: &Value, kept: &Kept) -> Result<VerifiedBundle, Error> {
    let refused = |fault: &str| Error::Invalid(format!("the bundle does not verify: {fault}"));
    if bundle["format"] != FORMAT {
        return Err(refused(
            "it is not what this version's `sluicegate explain --bundle` writes",
        ));
    }
    let own_keys = || PublicKeys::from_json(bundle).map_err(|_| refused("its key is damaged"));
    let keys = kept.keys.clone().map_or_else(own_keys, Ok)?;
    let seal: Seal = (keys.open(bundle["seal"].as_str().unwrap_or_default())).ok_or_else(|| {
        refused(&format!(
            "the key {} did not seal it",
            keys.ids().join(" or ")
        ))
    })?;
    if seal.contents_digest != argument_digest(&bundle["contents"]) {
        return Err(refused("it was changed after it was sealed"));
    }
    let contents = Contents::deserialize(&bundle["contents"]["evidence"])
        .map_err(|error| refused(&error.to_string()))?;

    let (mut events, mut hashes, mut last) = (Vec::new(), BTreeMap::new(), 0);
    let mut previous = contents.previous_hash;
    for (link, sequence) in contents.links.into_iter().zip(contents.sequence..=i64::MAX) {
        let (payload_hash, payload) = match link {
            Link::Payload(payload) => (audit::sha256(&payload), Some(payload)),
            Link::PayloadHash(hash) => (hash, None),
        };
        let envelope = Envelope::new(&contents.chain, sequence, previous, payload_hash);
        previous = envelope.hash();
        hashes.insert(sequence, previous.clone());
        if payload.is_some() {
            let event = audit::Event {
                envelope,
                hash: previous.clone(),
                payload,
            };
            events.push(
                event
                    .into_json()
                    .map_err(|_| refused("an event is not JSON"))?,
            );
            last = sequence;
        }
    }
    if previous != seal.hash {
        return Err(refused("its events do not form the chain that was sealed"));
    }

    let mut checkpoints = kept.read(&keys)?;
    checkpoints.retain(|it| it.chain == contents.chain && hashes.contains_key(&it.sequence));
    let agrees = |it: &Checkpoint| hashes.get(&it.sequence) == Some(&it.hash);
    if !checkpoints.iter().all(agrees) {
        return Err(refused(
            "it contradicts a checkpoint, so the log was rebuilt",
        ));
    }
    if !kept.checkpoints.is_empty() && checkpoints.iter().all(|it| it.sequence < last) {
        return Err(refused(&format!(
            "none of these checkpoints lies between its last event, {last}, and its end; use a later copy of them"
        )));
    }
    let dossier = Dossier {
        decision_id: contents.decision_id,
        events,
        requests: contents.requests,
        approval: contents.approval,
        arguments: None,
    };
    Ok(VerifiedBundle {
        key_ids: keys.ids(),
        checkpoints: checkpoints.len(),
        explanation: dossier.explain()?,
    })
}
