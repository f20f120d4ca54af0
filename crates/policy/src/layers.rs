//! The layers of a policy, parsed and put together.

use std::path::Path;

use toprope_core::pattern::Roots;
use toprope_core::text::count;
use toprope_core::{Action, ActionKind, Dirs, Effect, Layer, Profile};
use toprope_shell::Catalog;

use crate::file::{Budget, PolicyFile};
use crate::rule::RuleMaker;
use crate::{Context, Error, Mistake, Rule, SessionLayer, Snapshot, Source, error};

/// One file. In each list an agent's own rules come last.
#[derive(Debug, Clone)]
pub struct LayerFile {
    pub layer: Layer,
    pub trusted: bool,
    pub file: PolicyFile,
    pub permissions: Vec<Rule>,
    pub policies: Vec<Rule>,
    pub forbidden: Vec<Rule>,
    pub protected: Vec<Rule>,
}

impl LayerFile {
    pub fn parse(source: &Source) -> Result<Self, Error> {
        Self::from_text(source)
            .map_err(|mistake| Error::Invalid(mistake.render(&source.name, &source.text)))
    }

    fn from_text(source: &Source) -> Result<Self, Mistake> {
        let file: PolicyFile =
            toml::from_str(&source.text).map_err(|error| Mistake::from_toml(&error))?;
        file.validate()?;
        let maker = RuleMaker::new(source);
        let (mut permissions, mut policies) =
            (Vec::with_capacity(file.permissions.len()), Vec::new());
        let agents = file
            .agents
            .iter()
            .map(|(name, rules)| (Some(name), &rules.permissions, &rules.policies));
        for (agent, its_permissions, its_policies) in
            [(None, &file.permissions, &file.policies)].into_iter().chain(agents)
        {
            for written in its_permissions {
                permissions.push(maker.permission(written, agent)?);
            }
            for written in its_policies {
                policies.extend(maker.policy(written, agent)?);
            }
        }
        Ok(Self {
            layer: source.layer,
            trusted: source.trusted,
            permissions,
            policies,
            forbidden: file
                .forbidden
                .iter()
                .map(|command| maker.forbidden(command))
                .collect::<Result<_, _>>()?,
            protected: file
                .protected
                .iter()
                .map(|path| maker.protected(path))
                .collect::<Result<_, _>>()?,
            file,
        })
    }

    /// What in it takes effect only once it is trusted.
    pub fn needs_trust(&self) -> Vec<String> {
        let allowing = self.permissions.iter().filter(|rule| !rule.restricts()).count();
        let keys = self.file.keys_that_need_trust().into_iter().map(|key| format!("`{key}`"));
        (allowing > 0).then(|| count(allowing, "allow rule")).into_iter().chain(keys).collect()
    }
}

#[derive(Debug)]
pub struct Policy {
    pub(crate) snapshot: Snapshot,
    /// From the organisation's to the session's.
    pub(crate) layers: Vec<LayerFile>,
    /// `None` judges by the written rules alone.
    pub(crate) profile: Option<Profile>,
    pub(crate) catalog: Catalog,
    /// `[sandbox]` of all trusted layers.
    pub(crate) sandbox: crate::file::Sandbox,
}

impl Policy {
    pub fn load(dirs: &Dirs, project: &Path, session: &SessionLayer) -> Result<Self, Error> {
        Self::from_snapshot(Snapshot::read(dirs, project, session)?)
    }

    pub fn from_snapshot(snapshot: Snapshot) -> Result<Self, Error> {
        let mut policy = Self::without_profile(snapshot)?;
        let chosen = policy
            .snapshot
            .session
            .profile
            .or_else(|| policy.trusted().rev().find_map(|file| file.profile));
        let profile = chosen.unwrap_or_default();
        let using = Action::new(ActionKind::ProfileUse, profile.to_string());
        let decision = crate::decide(&policy, &using, &Context::new(policy.project()));
        if decision.effect == Effect::Deny {
            return Err(Error::ProfileDenied { profile, rule: decision.cite() });
        }
        policy.profile = Some(profile);
        Ok(policy)
    }

    /// A policy that judges by its written rules alone, and allows what they do not match.
    pub fn without_profile(mut snapshot: Snapshot) -> Result<Self, Error> {
        if let Some(usd) = snapshot.session.budget_usd.filter(|usd| !Budget::is_amount(*usd)) {
            return Err(Error::Budget(usd));
        }
        snapshot.sources.sort_by_key(|source| source.layer);
        let layers = snapshot.sources.iter().map(LayerFile::parse).collect::<Result<_, _>>()?;
        let mut policy = Self {
            snapshot,
            layers,
            profile: None,
            catalog: Catalog::default(),
            sandbox: Default::default(),
        };
        // The last entry wins, so the organisation's go last.
        let entries = policy
            .trusted()
            .rev()
            .flat_map(|file| &file.catalog)
            .map(|entry| entry.get_ref().clone());
        policy.catalog = Catalog::new(entries.collect());
        policy.sandbox = policy.merge_sandbox();
        if let Some(name) = policy.agent_without_rules()
            && let Some(nearest) = error::nearest(name, policy.agent_names(), 0.88)
        {
            return Err(Error::MisspeltAgent { name: name.into(), nearest: nearest.into() });
        }
        Ok(policy)
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn layers(&self) -> &[LayerFile] {
        &self.layers
    }

    /// The files whose every key counts, from the organisation's to the session's.
    pub fn trusted(&self) -> impl DoubleEndedIterator<Item = &PolicyFile> {
        self.layers.iter().filter(|layer| layer.trusted).map(|layer| &layer.file)
    }

    /// Every file, for keys that can only tighten.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &PolicyFile> {
        self.layers.iter().map(|layer| &layer.file)
    }

    /// The rules that apply to the session's agent.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        let lists = self.layers.iter().flat_map(|layer| {
            [&layer.permissions, &layer.policies, &layer.forbidden, &layer.protected]
        });
        lists.flatten().filter(|rule| self.applies(rule))
    }

    pub(crate) fn applies(&self, rule: &Rule) -> bool {
        rule.agent
            .as_deref()
            .is_none_or(|own| self.agent().is_some_and(|name| own.eq_ignore_ascii_case(name)))
    }

    /// Changes with any layer's text or trust, and with any flag.
    pub fn hash(&self) -> String {
        let SessionLayer { profile, agent, budget_usd, gates, .. } = &self.snapshot.session;
        let sources: Vec<_> = self
            .snapshot
            .sources
            .iter()
            .map(|source| (source.layer, source.trusted, &source.text))
            .collect();
        let all = serde_json::json!([sources, profile, agent, budget_usd, gates]);
        blake3::hash(all.to_string().as_bytes()).to_hex()[..32].into()
    }

    /// Lines that the user should see at the start.
    pub fn notices(&self) -> Vec<String> {
        let sources = &self.snapshot.sources;
        let untrusted = self.layers.iter().zip(sources).filter(|(_, source)| {
            source.name == crate::PROJECT_FILE
                && !sources.iter().any(|other| other.trusted && other.text == source.text)
        });
        let left_out = untrusted.map(|(layer, _)| layer.needs_trust()).filter(|left_out| !left_out.is_empty()).map(|left_out| {
            format!("{} is not trusted, so it only tightens; left out: {}. `toprope trust` applies them", crate::PROJECT_FILE, left_out.join(", "))
        });
        let agent = self.agent_without_rules().map(|name| {
            format!("no policy has a table `[agents.{name}]`, so the general rules apply")
        });
        left_out.chain(agent).collect()
    }

    pub fn project(&self) -> &Path {
        &self.snapshot.project
    }

    pub fn roots(&self) -> Roots<'_> {
        Roots { project: &self.snapshot.project, home: &self.snapshot.home }
    }

    pub fn agent(&self) -> Option<&str> {
        self.snapshot.session.agent.as_deref()
    }

    pub(crate) fn agent_names(&self) -> impl Iterator<Item = &str> {
        self.files().flat_map(|file| file.agents.keys()).map(String::as_str)
    }

    fn agent_without_rules(&self) -> Option<&str> {
        self.agent().filter(|name| self.agent_names().all(|known| known != *name))
    }
}
