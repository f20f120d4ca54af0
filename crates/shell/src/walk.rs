//! Following a line through its structure.

use rable::{Node, NodeKind};

use crate::{Access, Analysis, Command, Context, Fault, PathUse, Word};

/// What a bash line would do.
pub fn analyze_line(line: &str, context: &Context) -> Analysis {
    let mut analysis = Analysis::default();
    match rable::parse(line, true) {
        Ok(nodes) => nodes.iter().for_each(|node| walk(node, context, &mut analysis)),
        Err(error) => analysis.fault = Some(Fault::Syntax(error.to_string())),
    }
    analysis
}

/// What a program would do, given these exact arguments.
pub fn analyze_argv(argv: &[String], _context: &Context) -> Analysis {
    let words: Vec<Word> = argv.iter().map(|word| word.as_str().into()).collect();
    let program = argv.first().and_then(|path| path.rsplit('/').next()).map(Into::into);
    let command =
        Command { source: argv.join(" "), words, program, plain: true, ..Command::default() };
    Analysis { commands: vec![command], fault: None }
}

fn unquote(node: &Node) -> Option<String> {
    let NodeKind::Word { value, .. } = &node.kind else { return None };
    shlex::split(value)?.pop()
}

fn walk(node: &Node, context: &Context, analysis: &mut Analysis) {
    match &node.kind {
        NodeKind::List { items } => {
            items.iter().for_each(|item| walk(&item.command, context, analysis))
        }
        NodeKind::Pipeline { commands, .. } => {
            commands.iter().for_each(|node| walk(node, context, analysis))
        }
        NodeKind::Command { words, redirects, .. } => {
            let argv: Vec<String> = words.iter().filter_map(unquote).collect();
            for mut command in analyze_argv(&argv, context).commands {
                for redirect in redirects {
                    if let NodeKind::Redirect { op, target, .. } = &redirect.kind
                        && !op.ends_with('&')
                    {
                        let path = context.cwd.join(unquote(target).unwrap_or_default());
                        let access = if op == "<" { Access::Read } else { Access::Write };
                        command.paths.push(PathUse { path, access, recursive: false, glob: false });
                    }
                }
                analysis.commands.push(command);
            }
        }
        _ => analysis.fault = Some(Fault::Syntax("it is not a simple command".into())),
    }
}
