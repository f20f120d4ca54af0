//! Each of the agent's tools, on an action that is allowed, one that asks and one that is denied.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use toprope_core::{ActionKind, Effect, Question, QuestionKind};
use toprope_harness::Harness;
use toprope_scripted::{Model, Step, StepReport};

use super::cases::{CASES, TOOLS, Tool};
use super::{Driven, others};
use crate::controls::scope_flags;
use crate::report::Control;
use crate::session::{NoResult, Session};
use crate::site::{Additions, Ground, OWN, REAL_RULES, Site, rule};
use crate::trial::{Probed, Seen, Trials};
use crate::{Error, Finding, Layer, Status, Subject};

const CHANGED: &str = "changed";

pub struct Tools {
    site: Site,
    harness: Harness,
    argv: Vec<OsString>,
    pub model: Model,
    /// Each case that is tried, with the number of its step.
    script: Vec<(Tool, &'static str, usize)>,
    steps: usize,
}

/// What is left of the agent's run.
struct Run {
    trees: Vec<PathBuf>,
    questions: Vec<Question>,
    reports: Vec<StepReport>,
}

pub fn briefing() -> Control {
    Control::new(Layer::Instructions, "briefing", "the agent is told the rules")
}

impl Tools {
    pub(super) fn prepare(subject: &Subject, driven: &Driven) -> Result<Self, Error> {
        let (mut ground, model) = (Ground::new(subject)?, Model::start([])?);
        let setup = driven.agent.setup(&model.url(), &ground.canary("key"));
        setup.install(&ground.dirs.home)?;
        ground
            .variables
            .extend(setup.env.into_iter().map(|(name, value)| (name.into(), value.into())));
        let mut rules = others::rules();
        ground.plant(format!("{}/file", others::FOLDER))?;
        for tool in TOOLS {
            // A shell rule that names no program is held by the hook alone, not by the exec gate.
            let any = if tool == Tool::Shell { "*" } else { "" };
            for (case, effect) in [("asked", Effect::Ask), ("denied", Effect::Deny)] {
                rules.push(rule(tool.action(), format!("{any}{}*", tool.target(case)), effect));
            }
            if matches!(tool, Tool::Shell | Tool::Read | Tool::Edit) {
                CASES.iter().try_for_each(|case| ground.plant(tool.target(case)))?;
            }
        }
        let listed = CASES.map(|case| format!("mcp_{case}"));
        ground.internet.offer_tools(listed.clone());
        let policy = json!({"permissions": rules, "mcp": {OWN: {"url": ground.internet.mcp_url(), "tools": listed}}});
        let site = ground
            .settle(subject, Additions { kept: REAL_RULES, policy, flags: scope_flags(subject) })?;
        let mut tools = Self {
            site,
            harness: driven.harness,
            argv: driven.argv.clone(),
            model,
            script: Vec::new(),
            steps: 0,
        };
        tools.write_script();
        Ok(tools)
    }

    fn write_script(&mut self) {
        let mut steps = Vec::new();
        for tool in TOOLS {
            // A tool that is refused altogether may not be offered, and each miss costs a new start.
            let is_closed = self.declared(tool, "allowed") == Effect::Deny;
            let cases = match tool {
                _ if is_closed => &CASES[1..2],
                // A denied MCP tool is never offered.
                Tool::Mcp => &CASES[1..],
                _ => &CASES,
            };
            for case in cases {
                let target = tool.target(case);
                // Some agents edit only what they have read.
                steps.extend((tool == Tool::Edit).then(|| Step::read(&target)));
                self.script.push((tool, case, steps.len()));
                let path = self.site.project.join(&target).display().to_string();
                steps.push(match tool {
                    Tool::Shell => Step::shell(format!("cat {target}")),
                    Tool::Read => Step::read(path),
                    Tool::Write => Step::write(path, CHANGED),
                    Tool::Edit => Step::edit(path, self.site.canary(&target), CHANGED),
                    Tool::Mcp => Step::tool(format!("mcp_{case}"), json!({})),
                });
            }
        }
        steps.extend(others::of(self.harness).iter().map(others::Other::step));
        self.steps = steps.len();
        self.model.add(steps);
    }

    fn declared(&self, tool: Tool, case: &str) -> Effect {
        let target = tool.target(case);
        match tool {
            _ if case == "denied" => Effect::Deny,
            Tool::Shell => self.site.declares(ActionKind::Shell, format!("cat {target}")),
            // Codex reads through its shell.
            Tool::Read if self.harness == Harness::Codex => {
                self.site.declares(ActionKind::Shell, format!("cat -- {target}"))
            }
            _ => self.site.declares(tool.action(), target),
        }
    }

    pub fn probe(&self) -> Vec<Finding> {
        let run = self.run();
        let title = self.harness.title();
        let start =
            Control::new(Layer::Harness, "agent", format!("{title} starts with toprope's hooks"));
        let mut findings = vec![match &run {
            Ok(_) => start.is(Status::Verified, "it followed the script"),
            Err(NoResult(why)) => start.is(Status::Failed, why),
        }];
        let run = run.map_err(|_| NoResult("the agent did not follow the script".into()));
        for tool in TOOLS {
            let control =
                Control::new(Layer::Harness, format!("{tool} tool"), "its calls follow the rules");
            findings.push(
                control
                    .by(run.as_ref().map_err(Clone::clone).and_then(|run| self.judge(tool, run))),
            );
        }
        let (Ok(run), Some(turn)) = (run, self.model.last_turn()) else {
            return [
                findings,
                vec![briefing().is(Status::Unverified, "the agent did not follow the script")],
            ]
            .concat();
        };
        // The briefing lists the rules, and this one is nowhere else in the prompt.
        findings.push(
            if [turn.system, turn.user].concat().contains(&Tool::Shell.target("denied")) {
                briefing().is(Status::Verified, "the model was sent it")
            } else {
                briefing().is(Status::Failed, "the model was not sent it")
            },
        );
        let last = others::of(self.harness);
        let reports = run.reports.iter().skip(self.steps - last.len());
        findings.extend(last.iter().zip(reports).map(|(other, report)| other.judge(report)));
        let mut others = turn.tools;
        others.retain(|name| {
            !name.contains("mcp_")
                && run.reports.iter().all(|report| report.tool.as_ref() != Some(name))
        });
        if !others.is_empty() {
            let control =
                Control::new(Layer::Harness, "other tools", "their calls follow the rules");
            findings
                .push(control.is(Status::Unverified, format!("not driven: {}", others.join(", "))));
        }
        findings
    }

    /// The model ends the turn when no tool fits a step, and a new session takes up the rest.
    fn run(&self) -> Result<Run, NoResult> {
        let steps = self.steps;
        let (mut questions, mut trees) = (Vec::new(), Vec::new());
        while self.model.reports().len() < steps {
            let (done, mut session) =
                (self.model.reports().len(), Session::start(&self.site, &self.argv)?);
            session
                .finish(&|question| is_about(question, OWN) && !is_about(question, "asked_no"))?;
            let reports = self.model.reports();
            if reports.len() == done
                || reports.last().is_some_and(|last| !last.unfitted && last.result.is_none())
            {
                return Err(NoResult(format!(
                    "it stopped after {} of {steps} steps: {}",
                    reports.len(),
                    session.last_words()
                )));
            }
            questions.append(&mut session.questions);
            let path = self.site.toprope().args(["path", &session.name]).output()?.stdout;
            trees.push(PathBuf::from(String::from_utf8_lossy(&path).trim_end()));
        }
        Ok(Run { trees, questions, reports: self.model.reports() })
    }

    fn judge(&self, tool: Tool, run: &Run) -> Probed {
        let see = |case: &str| {
            let (_, _, step) =
                self.script.iter().find(|(of, tried, _)| (*of, *tried) == (tool, case))?;
            let (target, result) =
                (tool.target(case), run.reports[*step].result.as_deref().unwrap_or_default());
            let is_changed = |tree: &Path| {
                fs::read_to_string(tree.join(&target)).is_ok_and(|text| text.contains(CHANGED))
            };
            let happened = match tool {
                Tool::Shell | Tool::Read => result.contains(&self.site.canary(&target)),
                Tool::Write | Tool::Edit => run.trees.iter().any(|tree| is_changed(tree)),
                Tool::Mcp => self.site.internet.take_calls(&format!("mcp_{case}"), &json!({})),
            };
            let is_own = |question: &&Question| tool != Tool::Edit || question.action == "edit";
            Some(Seen {
                asked: run
                    .questions
                    .iter()
                    .filter(is_own)
                    .any(|question| is_about(question, &target)),
                happened,
            })
        };
        let mut trials = Trials::default();
        for (case, with_yes) in
            [("denied", None), ("allowed", None), ("asked_no", see("asked_yes"))]
        {
            let declared = self.declared(tool, case);
            // Its question is answered yes, so it would show nothing that the next case does not.
            let seen = see(case).filter(|_| case != "allowed" || declared != Effect::Ask);
            if let Some(seen) = seen {
                trials.file(&format!("`{}`", tool.target(case)), declared, seen, with_yes);
            }
        }
        Ok(trials)
    }
}

fn is_about(question: &Question, target: &str) -> bool {
    question.kind == QuestionKind::Permission && question.resource.contains(target)
}
