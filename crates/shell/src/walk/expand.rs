//! From a word's source to the arguments that it becomes.

use rable::{Node, NodeKind};

use super::state::USUAL_SEPARATORS;
use super::{State, Walker};
use crate::Word;
use crate::bash::{Part, Quoting, expand_braces, is_name, scan};
use crate::word::{Origin, UNKNOWN};

/// The arguments that one word has become so far.
#[derive(Default)]
struct Fields {
    done: Vec<Word>,
    open: Option<Word>,
}

impl Fields {
    fn append(&mut self, piece: &Word) {
        self.open.get_or_insert_default().push(piece);
    }

    fn append_unquoted(&mut self, piece: Word) {
        let glob = piece.text.contains(['*', '?'])
            || piece.text.find('[').is_some_and(|at| piece.text[at..].contains(']'));
        self.append(&Word { glob, splits: piece.known().is_none(), ..piece });
    }

    /// Adds the unquoted result of an expansion, which bash splits.
    fn split(&mut self, value: &Word, separators: &str) {
        for (index, piece) in
            value.text.split(|character| separators.contains(character)).enumerate()
        {
            if index > 0 {
                self.close();
            }
            if !piece.is_empty() {
                self.append_unquoted(value.with_text(piece));
            }
        }
    }

    fn close(&mut self) {
        self.done.extend(self.open.take());
    }
}

impl Walker<'_> {
    pub(super) fn words(&mut self, nodes: &[Node], state: &mut State, input: &Word) -> Vec<Word> {
        nodes.iter().flat_map(|node| self.fields(source_of(node), state, input)).collect()
    }

    /// Expands a word as an argument: into any number of words.
    pub(super) fn fields(&mut self, source: &str, state: &mut State, input: &Word) -> Vec<Word> {
        let words = scan(source, Quoting::Bare).and_then(expand_braces).unwrap_or_else(|fault| {
            self.fail(fault);
            Vec::new()
        });
        words.iter().flat_map(|parts| self.assemble(parts, true, state, input)).collect()
    }

    /// Expands a word as the value of an assignment: with no splitting and no globs.
    pub(super) fn one_word(&mut self, source: &str, state: &mut State, input: &Word) -> Word {
        self.text(source, Quoting::Bare, state, input)
    }

    pub(super) fn text(
        &mut self,
        source: &str,
        quoting: Quoting,
        state: &mut State,
        input: &Word,
    ) -> Word {
        let parts = scan(source, quoting).unwrap_or_else(|fault| {
            self.fail(fault);
            Vec::new()
        });
        let fields = self.assemble(&parts, false, state, input);
        Word { splits: false, ..Word::join(&fields, " ") }
    }

    fn assemble(
        &mut self,
        parts: &[Part],
        splitting: bool,
        state: &mut State,
        input: &Word,
    ) -> Vec<Word> {
        let mut fields = Fields::default();
        for (index, part) in parts.iter().enumerate() {
            let (values, quoted) = match part {
                Part::Text { text, quoted } => {
                    let text = if index == 0 && !quoted {
                        self.tilde(text, state, &mut fields)
                    } else {
                        text
                    };
                    if splitting && !quoted {
                        fields.append_unquoted(text.into());
                    } else {
                        fields.append(&text.into());
                    }
                    (Vec::new(), true)
                }
                Part::Parameter { body, quoted } => {
                    let values =
                        self.nested(|walker| walker.parameter(body, *quoted, state, input));
                    (values.unwrap_or_default(), *quoted)
                }
                Part::Substitution { code, quoted } => {
                    let printed = self.capture(&code.as_str().into(), state.clone(), input);
                    (
                        vec![Word {
                            splits: false,
                            ..printed.with_text(printed.text.trim_end_matches('\n'))
                        }],
                        *quoted,
                    )
                }
                Part::Process(code) => {
                    let printed =
                        self.capture(&code.as_str().into(), state.clone(), &Word::anything());
                    let path = format!("/dev/fd/{}", 63 + self.written.len());
                    self.written.insert(path.clone(), printed);
                    (vec![path.as_str().into()], true)
                }
                Part::Arithmetic(expression) => {
                    self.arithmetic(expression, state, input);
                    (vec![Word::unknown(Origin::Names)], true)
                }
            };
            let separators = state.get("IFS").and_then(|value| value.into_iter().next());
            for (index, value) in values.iter().enumerate() {
                if !self.spend(value.text.len()) {
                    return Vec::new();
                }
                if index > 0 {
                    fields.close();
                }
                match separators.as_ref().map_or(Some(USUAL_SEPARATORS), Word::known) {
                    _ if quoted || !splitting => fields.append(value),
                    Some(separators) => fields.split(value, separators),
                    None => fields.append_unquoted(Word::anything()),
                }
            }
        }
        fields.close();
        self.spend(fields.done.iter().map(|field| field.text.len()).sum());
        fields.done
    }

    /// Expands a leading `~`, also after `name=`, and returns the rest of the text.
    fn tilde<'t>(&self, text: &'t str, state: &State, fields: &mut Fields) -> &'t str {
        let start = text
            .split_once('=')
            .filter(|(name, _)| is_name(name))
            .map_or(0, |(name, _)| name.len() + 1);
        let Some(rest) = text[start..].strip_prefix('~') else { return text };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let folder = match user {
            "" => {
                state.get("HOME").map_or_else(|| Word::from(&*self.home), |_| state.scalar("HOME"))
            }
            "+" => state.cwd.clone(),
            "-" => state.scalar("OLDPWD"),
            "root" => "/root".into(),
            user if is_name(user) => {
                self.context.home.with_file_name(user).to_string_lossy().as_ref().into()
            }
            _ => return text,
        };
        fields.append(&text[..start].into());
        fields.append(&folder);
        rest
    }

    /// Follows the substitutions in an arithmetic expression. The variables that it may assign become numbers.
    pub(super) fn arithmetic(&mut self, expression: &str, state: &mut State, input: &Word) {
        let Some(expanded) =
            self.nested(|walker| walker.text(expression, Quoting::HereDocument, state, input))
        else {
            return;
        };
        self.subscripts(&expanded, state, input);
        let assigns = ["=", "++", "--"].iter().any(|operator| expanded.text.contains(operator));
        let names = expanded
            .text
            .split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        for name in names.filter(|name| is_name(name)) {
            self.subscripts(&state.scalar(name), state, input);
            if assigns {
                state.set(name, vec![UNKNOWN.to_string().as_str().into()]);
            }
        }
    }

    /// Where bash takes text as a number or a name, it runs the substitution in `a[$(…)]`, quoted or not.
    pub(super) fn subscripts(&mut self, value: &Word, state: &mut State, input: &Word) {
        if let Some((_, subscript)) = value.text.split_once('[')
            && (subscript.contains("$(") || subscript.contains('`'))
            && scan(subscript, Quoting::HereDocument).is_ok()
        {
            self.nested(|walker| walker.text(subscript, Quoting::HereDocument, state, input));
        }
    }
}

pub(super) fn source_of(node: &Node) -> &str {
    match &node.kind {
        NodeKind::Word { value, .. } => value,
        _ => "",
    }
}
