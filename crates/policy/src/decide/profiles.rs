//! The four profiles, as one table.

use toprope_core::{Decision, Effect, Layer, Profile};
use toprope_shell::Impact;

use super::judge::Judge;

/// What a profile has a verdict on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub(super) enum Topic {
    Read,
    Local,
    Scratch,
    UnknownProgram,
    UnknownText,
    UnknownTool,
    Destroy,
    Install,
    Publish,
    Remote,
    Infrastructure,
    Host,
    OutsideProject,
    GitSetup,
    Privilege,
    Secret,
    RegistryRead,
    PublicRead,
    Network,
    Credential,
    PrivateAddress,
    WebSearch,
    CataloguedTool,
    UncataloguedTool,
}

impl Topic {
    pub fn effect(self, profile: Profile) -> Effect {
        use Effect::{Allow, Ask, Deny};
        let [observer, guided, bounded, isolated] = match self {
            Self::Read | Self::Scratch => [Allow, Allow, Allow, Allow],
            Self::Local | Self::CataloguedTool => [Deny, Allow, Allow, Allow],
            Self::UnknownProgram | Self::RegistryRead | Self::WebSearch => {
                [Deny, Allow, Deny, Allow]
            }
            Self::UnknownText => [Deny, Ask, Deny, Ask],
            Self::Destroy
            | Self::Install
            | Self::UnknownTool
            | Self::GitSetup
            | Self::PublicRead => [Deny, Ask, Deny, Allow],
            Self::Publish
            | Self::Remote
            | Self::Infrastructure
            | Self::Host
            | Self::OutsideProject
            | Self::Network
            | Self::Credential
            | Self::UncataloguedTool => [Deny, Ask, Deny, Deny],
            Self::Privilege | Self::Secret | Self::PrivateAddress => [Deny, Deny, Deny, Deny],
        };
        match profile {
            Profile::Observer => observer,
            Profile::Guided => guided,
            Profile::Bounded => bounded,
            Profile::Isolated => isolated,
        }
    }
}

impl From<Impact> for Topic {
    fn from(impact: Impact) -> Self {
        match impact {
            Impact::Read => Self::Read,
            Impact::Local => Self::Local,
            Impact::Destroy => Self::Destroy,
            Impact::Install => Self::Install,
            Impact::Publish => Self::Publish,
            Impact::Remote => Self::Remote,
            Impact::Infrastructure => Self::Infrastructure,
            Impact::Privilege => Self::Privilege,
            Impact::Secret => Self::Secret,
        }
    }
}

impl Judge<'_> {
    pub(super) fn by_profile(&self, topic: Topic, reason: impl Into<String>) -> Option<Decision> {
        let profile = self.profile()?;
        Some(Decision::new(
            topic.effect(profile),
            Layer::Profile,
            format!("{profile}: {topic}"),
            reason,
        ))
    }
}
