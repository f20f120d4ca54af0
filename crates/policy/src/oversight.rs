//! The keys through which other people see a session, and have a say in it.

use schemars::JsonSchema;
use serde::Deserialize;
use toprope_core::{Action, Effect, Layer, QuestionKind};
use url::Url;

use crate::{Context, Policy, Snapshot};

toprope_core::words! {
    /// A kind of question. `permission` means those that this file's own `ask` rules raise.
    #[derive(JsonSchema)]
    pub enum Reviewed {
        Permission,
        Step,
        Scope,
        Pause,
        Budget,
    }
}

/// Where a session reports to.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Report {
    /// The logs endpoint of an OpenTelemetry collector, such as `https://otel.example.com/v1/logs`.
    #[schemars(with = "Option<String>")]
    pub otlp: Option<Url>,
    /// Gets a POST for each question that starts to wait.
    #[schemars(with = "Option<String>")]
    pub webhook: Option<Url>,
}

impl Policy {
    /// One key of `[report]`, from every trusted layer.
    pub fn report_to(&self, key: fn(&Report) -> &Option<Url>) -> Vec<Url> {
        let reports = self.trusted().filter_map(|file| file.report.as_ref());
        let mut urls: Vec<Url> = reports.filter_map(|report| key(report).clone()).collect();
        urls.sort();
        urls.dedup();
        urls
    }

    /// The team server's own ceiling for a project's day, which all machines share.
    pub fn shared_day_usd(&self) -> Option<f64> {
        let layers = self.layers.iter().zip(&self.snapshot.sources);
        let baseline = layers.filter(|(_, source)| source.is_baseline());
        baseline.filter_map(|(layer, _)| layer.file.budget?.day_usd).reduce(f64::min)
    }

    /// Whether the session's owner may not approve questions of this kind. For a permission, see
    /// [`Self::action_needs_other_approver`].
    pub fn needs_other_approver(&self, kind: QuestionKind) -> bool {
        let kind = <&str>::from(kind).parse().ok().filter(|kind| *kind != Reviewed::Permission);
        kind.is_some_and(|kind| self.files().any(|file| file.other_approver.contains(&kind)))
    }

    /// Each file is judged alone, so that another layer's rule for the action cannot hide its own.
    pub fn action_needs_other_approver(&self, action: &Action, context: &Context) -> bool {
        let layers = self.layers.iter().zip(&self.snapshot.sources);
        let mut asking =
            layers.filter(|(layer, _)| layer.file.other_approver.contains(&Reviewed::Permission));
        asking.any(|(_, source)| {
            let alone = Snapshot { sources: vec![source.clone()], ..self.snapshot.clone() };
            Self::without_profile(alone).map_or(true, |policy| {
                let decision = crate::decide(&policy, action, context);
                decision.effect != Effect::Allow && decision.layer != Layer::Builtin
            })
        })
    }
}
