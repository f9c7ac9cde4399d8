//! Reads the settings of a workload that no API server has checked or given its defaults.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use crate::rollout::kinds::plan::PlanInput;
use crate::rollout::model::Kind;
use crate::rollout::model::budget::{Amount, Strategy};
use crate::rollout::model::spec::PodSpec;
use crate::rollout::model::template::Template;
use crate::rollout::{Count, seconds};
use crate::text::clip;

pub struct Manifest {
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// Left out where an autoscaler sets it.
    pub replicas: Option<Count>,
    pub input: PlanInput,
}

fn field<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(object, |value, key| value.get(key)).filter(|value| !value.is_null())
}

fn wrong<T>(path: &str, value: &Value, wanted: &str) -> Result<T> {
    bail!("{path} is {}, and must be {wanted}", clip(&value.to_string(), 40))
}

fn whole(value: &Value) -> Option<u32> {
    value.as_i64().and_then(|n| i32::try_from(n).ok()?.try_into().ok())
}

fn number(object: &Value, path: &str) -> Result<Option<Count>> {
    let read = |value| whole(value).map_or_else(|| wrong(path, value, "a whole number, 0 or more"), |n| Ok(n.into()));
    field(object, path).map(read).transpose()
}

fn amount(object: &Value, path: &str) -> Result<Option<Amount>> {
    let Some(value) = field(object, path) else { return Ok(None) };
    let percent = value.as_str().filter(|text| text.ends_with('%')).and_then(|text| text.parse().ok());
    let amount = percent.or(whole(value).map(Amount::Pods));
    amount.map_or_else(
        || wrong(path, value, "a number without quotes, or a whole percentage such as 25%"),
        |amount| Ok(Some(amount)),
    )
}

fn strategy(kind: Kind, object: &Value) -> Result<Strategy> {
    let Some(strategies) = kind.controller().strategies() else { bail!("it has no rollout to plan") };
    let top = format!("spec.{}", strategies.field);
    let (rolling, type_path) = (format!("{top}.rollingUpdate"), format!("{top}.type"));
    for (path, known) in [(&top, ["type", "rollingUpdate"]), (&rolling, strategies.settings)] {
        let Some(value) = field(object, path) else { continue };
        let Some(fields) = value.as_object() else { return wrong(path, value, "a map") };
        // A slip here would otherwise give a plan for the defaults.
        if let Some(key) = fields.keys().find(|key| !known.contains(&key.as_str())) {
            bail!(
                "{path} has no field `{}`, only {}; check its spelling and indentation",
                clip(key, 40),
                known.join(" and ")
            );
        }
    }
    let named = field(object, &type_path).and_then(|name| strategies.named(name.as_str()?));
    let other = named.unwrap_or(strategies.other);
    let has_refused_settings = field(object, &rolling).is_some() && !strategies.allows_unused_settings;
    match field(object, &type_path) {
        Some(name) if name == other.type_name() && has_refused_settings => {
            bail!("{rolling} may not be given with the type {other}; remove one of them")
        }
        Some(name) if name == other.type_name() => return Ok(other),
        Some(name) if name != "RollingUpdate" && name != "" => {
            return wrong(&type_path, name, &format!("RollingUpdate or {other}"));
        }
        _ => {}
    }
    let (surge, unavailable) =
        (amount(object, &format!("{rolling}.maxSurge"))?, amount(object, &format!("{rolling}.maxUnavailable"))?);
    Ok(strategies.rolling_with(surge, unavailable, number(object, &format!("{rolling}.partition"))?.unwrap_or(0)))
}

fn input(kind: Kind, object: &Value, replicas: Count) -> Result<PlanInput> {
    if !object["spec"].is_object() {
        bail!("it has no spec; check the indentation, and that the file is whole");
    }
    let template = Template::new(object["spec"]["template"].clone());
    let spec = template.plain().get("spec").map(PodSpec::deserialize).transpose().context("in spec.template.spec")?;
    let mut input = PlanInput::new(replicas, strategy(kind, object)?, spec.unwrap_or_default());
    input.kind = kind;
    input.parallel = object["spec"]["podManagementPolicy"] == "Parallel";
    input.min_ready = seconds(number(object, "spec.minReadySeconds")?.unwrap_or(0));
    input.deadline = number(object, "spec.progressDeadlineSeconds")?
        .map(seconds)
        .or(input.deadline)
        .filter(|_| kind.controller().can_pause());
    input.labels = template.labels;
    input.paused = object["spec"]["paused"] == true;
    Ok(input)
}

impl Manifest {
    pub fn read(kind: Kind, object: &Value) -> Result<Self> {
        let text = |path| field(object, path).and_then(Value::as_str).filter(|text| !text.is_empty()).map(String::from);
        let (namespace, name) = (text("metadata.namespace"), text("metadata.name"));
        let read = || {
            let replicas = number(object, "spec.replicas")?;
            anyhow::Ok((replicas, input(kind, object, replicas.unwrap_or(1))?))
        };
        let (replicas, input) =
            read().with_context(|| format!("{kind} {}", name.as_deref().unwrap_or("with no name")))?;
        Ok(Self { namespace, name, replicas, input })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert, proptest};
    use serde_json::json;

    use super::*;

    fn mistake(spec: Value) -> String {
        format!(
            "{:#}",
            Manifest::read(Kind::Deployment, &json!({"metadata": {"name": "api"}, "spec": spec})).err().unwrap()
        )
    }

    #[test]
    fn what_the_api_would_refuse_is_never_read_as_a_default() {
        let rolling = |surge| json!({"strategy": {"rollingUpdate": {"maxSurge": surge}}});
        let cpu = json!({"template": {"spec": {"containers": [{"resources": {"requests": {"cpu": "lots"}}}]}}});
        let cases = [
            (json!({"replicas": "3"}), "Deployment api: spec.replicas is \"3\""),
            (json!({"replicas": -1}), "spec.replicas is -1"),
            (rolling(json!("1")), "maxSurge is \"1\""),
            (rolling(json!("12.5%")), "maxSurge is \"12.5%\""),
            (json!({"strategy": "Recreate"}), "spec.strategy is \"Recreate\", and must be a map"),
            (json!({"strategy": {"type": "recreate"}}), "must be RollingUpdate or Recreate"),
            (json!({"strategy": {"type": "Recreate", "rollingUpdate": {}}}), "may not be given"),
            (json!({"strategy": {"maxSurge": 1}}), "spec.strategy has no field `maxSurge`"),
            (cpu, "\"lots\", expected a quantity"),
            (json!(null), "it has no spec"),
        ];
        for (spec, want) in cases {
            assert!(mistake(spec.clone()).contains(want), "{}", mistake(spec));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_numbers_give_a_plan_or_an_error(values in proptest::array::uniform5("[0-9]{1,2}%?|-?[0-9]{9,20}%?|null|\\[\\]")) {
            let [replicas, surge, unavailable, seconds, cpu] = values;
            let text = format!(
                "spec: {{replicas: {replicas}, minReadySeconds: {seconds},
                  strategy: {{rollingUpdate: {{maxSurge: {surge}, maxUnavailable: {unavailable}}}}},
                  template: {{spec: {{terminationGracePeriodSeconds: {seconds}, overhead: {{cpu: {cpu}}}}}}}}}"
            );
            let read = Manifest::read(Kind::Deployment, &crate::yaml::document(&text, "f").unwrap());
            if let Some(plan) = read.ok().and_then(|manifest| manifest.input.answer(None).ok()) {
                prop_assert!(plan.forecast.drained >= plan.forecast.rolled_out && !plan.outcome().is_empty());
            }
        }
    }
}
