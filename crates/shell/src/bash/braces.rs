//! Brace expansion: `a{b,c}` and `{1..3}`.

use super::Part;
use crate::Fault;
use crate::word::UNKNOWN;

const MAX_WORDS: usize = 1024;
/// A longer sequence becomes one unknown number.
const MAX_SEQUENCE: u64 = 16;

/// An unquoted character, or a part that brace expansion passes over.
#[derive(Clone, Copy, PartialEq)]
enum Atom<'a> {
    Bare(char),
    Other(&'a Part),
}

pub fn expand_braces(parts: Vec<Part>) -> Result<Vec<Vec<Part>>, Fault> {
    if !parts
        .iter()
        .any(|part| matches!(part, Part::Text { text, quoted: false } if text.contains('{')))
    {
        return Ok(vec![parts]);
    }
    let mut atoms = Vec::new();
    for part in &parts {
        match part {
            Part::Text { text, quoted: false } => atoms.extend(text.chars().map(Atom::Bare)),
            other => atoms.push(Atom::Other(other)),
        }
    }
    let (mut pending, mut words) = (vec![atoms], Vec::new());
    while let Some(atoms) = pending.pop() {
        let Some((open, close, choices)) = first_group(&atoms) else {
            words.push(assemble(&atoms));
            continue;
        };
        if words.len() + pending.len() + choices.len() > MAX_WORDS {
            return Err(Fault::Limit { limit: MAX_WORDS, of: "words from one brace expansion" });
        }
        pending.extend(
            choices
                .iter()
                .rev()
                .map(|choice| [&atoms[..open], choice, &atoms[close + 1..]].concat()),
        );
    }
    Ok(words)
}

/// The first group to close that expands: where it opens and closes, and its choices.
fn first_group<'a>(atoms: &[Atom<'a>]) -> Option<(usize, usize, Vec<Vec<Atom<'a>>>)> {
    let mut open_groups: Vec<Vec<usize>> = Vec::new();
    let mut leftmost: Option<Vec<usize>> = None;
    for (at, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Bare('{') => open_groups.push(vec![at]),
            Atom::Bare(',') => open_groups.last_mut().into_iter().for_each(|marks| marks.push(at)),
            Atom::Bare('}') => {
                let Some(mut marks) = open_groups.pop() else { continue };
                let expands = marks.len() > 1 || sequence(&atoms[marks[0] + 1..at]).is_some();
                if expands && leftmost.as_ref().is_none_or(|found| marks[0] < found[0]) {
                    marks.push(at);
                    leftmost = Some(marks);
                }
            }
            _ => {}
        }
    }
    let marks = leftmost?;
    let choices = match marks[..] {
        [open, close] => sequence(&atoms[open + 1..close])?,
        _ => marks.windows(2).map(|pair| atoms[pair[0] + 1..pair[1]].to_vec()).collect(),
    };
    Some((marks[0], *marks.last()?, choices))
}

fn sequence<'a>(atoms: &[Atom]) -> Option<Vec<Vec<Atom<'a>>>> {
    let bare = |atom: &Atom| match atom {
        Atom::Bare(character) if *character != '{' => Some(*character),
        _ => None,
    };
    let text: String = atoms.iter().map(bare).collect::<Option<_>>()?;
    let (first, last) = text.split_once("..")?;
    let items: Vec<String> = match (first.as_bytes(), last.as_bytes()) {
        (&[from], &[to]) if from.is_ascii_alphabetic() && to.is_ascii_alphabetic() => {
            (from.min(to)..=from.max(to)).map(|letter| char::from(letter).into()).collect()
        }
        _ => match (first.parse::<i64>().ok()?, last.parse::<i64>()) {
            (from, Ok(to))
                if from <= to && from.abs_diff(to) <= MAX_SEQUENCE && from.to_string() == first =>
            {
                (from..=to).map(|number| number.to_string()).collect()
            }
            _ => vec![UNKNOWN.into()],
        },
    };
    Some(items.iter().map(|item| item.chars().map(Atom::Bare).collect()).collect())
}

fn assemble(atoms: &[Atom]) -> Vec<Part> {
    let mut parts = Vec::new();
    for atom in atoms {
        match (*atom, parts.last_mut()) {
            (Atom::Bare(character), Some(Part::Text { text, quoted: false })) => {
                text.push(character)
            }
            (Atom::Bare(character), _) => {
                parts.push(Part::Text { text: character.into(), quoted: false })
            }
            (Atom::Other(part), _) => parts.push(part.clone()),
        }
    }
    parts
}
