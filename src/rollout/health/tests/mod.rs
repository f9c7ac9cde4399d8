//! Each trouble beside its healthy look-alike, on objects in the form that the API gives.

mod custom;
mod score;

use serde_json::Value;

use super::{Asked, Findings, Release, Touch};
use crate::cluster::members::any_object;
use crate::rollout::Time;
use crate::rollout::health::object::{Answer, Answers};
use crate::rollout::model::ObjectId;

/// One look at a release of this one object. Nothing else may be read.
fn look(object: &Value, now: Time) -> Findings {
    let api_version = object["apiVersion"].as_str().unwrap_or_default().into();
    let asked = [Asked { id: ObjectId::of(object, "shop"), api_version, touch: Touch::Changed, is_optional: false }];
    let found = Answer::Found(vec![any_object::read(&asked[0].id, object).into()]);
    let mut answers = Answers::from([(asked[0].lookup(), found)]);
    loop {
        let release = Release {
            asked: &asked,
            answers: &answers,
            workloads: Vec::new(),
            began: None,
            is_applying: false,
            has_jobs: false,
            now,
        };
        let findings = Findings::of(&release);
        if !findings.is_loading {
            return findings;
        }
        for lookup in findings.lookups {
            answers.entry(lookup).or_insert(Answer::Forbidden);
        }
    }
}
