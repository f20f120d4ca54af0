//! A regular expression over a tool's JSON arguments, as wildcards over one argument.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

const MAX_ALTERNATIVES: usize = 512;
/// Gemini CLI drops a longer one.
const MAX_LENGTH: usize = 2048;
const START: char = '\u{2}';
const END: char = '\u{3}';
const BOUNDARY: char = '\u{4}';

#[derive(Debug, Default)]
pub struct Wildcards {
    pub patterns: Vec<String>,
    /// The alternatives that can never match, since their `^` or `$` refers to the whole JSON text, as they were meant.
    pub anchored: Vec<String>,
    /// Whether they match more than the expression does.
    pub wider: bool,
}

impl Wildcards {
    /// `key` is the argument that they are for. Gives `None` for syntax that cannot be read.
    pub fn of(regex: &str, key: &str) -> Option<Self> {
        let hir = ParserBuilder::new()
            .octal(true)
            .build()
            .parse(regex)
            .ok()
            .filter(|_| regex.len() <= MAX_LENGTH)?;
        let mut wildcards = Self::default();
        for text in wildcards.spell(&hir) {
            wildcards.take(&text.replace('\0', "").replace("\": ", "\":"), key);
        }
        Some(wildcards)
    }

    fn take(&mut self, json: &str, key: &str) {
        let value = match json.split_once(&format!("{key}\":")) {
            Some((_, value)) => value.strip_prefix('"').unwrap_or(value).to_owned(),
            // A condition on another argument says nothing of this one.
            None if json.contains("\":") => {
                self.wider = true;
                "*".into()
            }
            None if json.starts_with([START, '"']) => json.trim_start_matches('"').into(),
            None => format!("*{json}"),
        };
        let closing =
            value.match_indices('"').map(|(at, _)| at).find(|at| !value[..*at].ends_with('\\'));
        let (value, after) = value.split_at(closing.unwrap_or(value.len()));
        self.wider |= after.contains(char::is_alphanumeric);
        let ending = match value.chars().last() {
            _ if closing.is_some() => "",
            Some(END | '*') => "",
            Some(BOUNDARY) if key == "command" => " *",
            _ => "*",
        };
        let plain =
            value.replace([START, END, BOUNDARY], "").replace("\\\"", "\"").replace("\\\\", "\\");
        let mut pattern = plain + ending;
        while pattern.contains("**") {
            pattern = pattern.replace("**", "*");
        }
        let list =
            if value.contains([START, END]) { &mut self.anchored } else { &mut self.patterns };
        if !list.contains(&pattern) && !list.contains(&format!("{pattern} *")) {
            list.push(pattern);
        }
    }

    fn spell(&mut self, hir: &Hir) -> Vec<String> {
        let texts = match hir.kind() {
            HirKind::Empty => vec![String::new()],
            HirKind::Literal(literal) => {
                vec![String::from_utf8_lossy(&literal.0).replace('*', "?")]
            }
            HirKind::Class(Class::Unicode(class)) => self.class(class),
            HirKind::Class(Class::Bytes(_)) => self.anything(),
            HirKind::Look(Look::Start | Look::StartLF) => vec![START.into()],
            HirKind::Look(Look::End | Look::EndLF) => vec![END.into()],
            HirKind::Look(_) => vec![BOUNDARY.into()],
            HirKind::Capture(capture) => self.spell(&capture.sub),
            HirKind::Alternation(choices) => {
                choices.iter().flat_map(|choice| self.spell(choice)).collect()
            }
            HirKind::Concat(parts) => parts.iter().fold(vec![String::new()], |starts, part| {
                let ends = Some(self.spell(part))
                    .filter(|ends| ends.len() * starts.len() <= MAX_ALTERNATIVES);
                let ends = ends.unwrap_or_else(|| self.anything());
                starts
                    .iter()
                    .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
                    .collect()
            }),
            HirKind::Repetition(repetition) => {
                let once = self.spell(&repetition.sub);
                let or_nothing =
                    |once: Vec<String>| once.into_iter().chain([String::new()]).collect();
                match (repetition.min, repetition.max) {
                    (0, None) if once == ["?"] => vec!["*".into()],
                    (1, None) if once == ["?"] => vec!["?*".into()],
                    (1, None) if once == [" "] => once,
                    (0, None) if once == [" "] => or_nothing(once),
                    (0, Some(1)) => or_nothing(once),
                    _ => self.anything(),
                }
            }
        };
        if texts.len() > MAX_ALTERNATIVES { self.anything() } else { texts }
    }

    fn class(&mut self, class: &regex_syntax::hir::ClassUnicode) -> Vec<String> {
        const FEW: usize = 10;
        let members = |class: &regex_syntax::hir::ClassUnicode| -> Vec<char> {
            let all = class.ranges().iter().flat_map(|range| range.start()..=range.end());
            all.filter(|member| *member == ' ' || !member.is_whitespace()).take(FEW + 1).collect()
        };
        let listed = members(class);
        if listed.len() <= FEW {
            return listed.iter().map(|member| member.to_string().replace('*', "?")).collect();
        }
        let mut others = class.clone();
        others.negate();
        self.wider |= members(&others).iter().any(|other| *other != '"');
        vec!["?".into()]
    }

    fn anything(&mut self) -> Vec<String> {
        self.wider = true;
        vec!["*".into()]
    }
}
