//! The shell judge, through its public interface.

mod examples;

use std::path::Path;

use toprope_shell::{Analysis, Catalog, Context, analyze_line};

fn analyze(line: &str) -> Analysis {
    let project = Path::new("/home/user/project");
    let catalog = Catalog::default();
    analyze_line(
        line,
        &Context { cwd: project, root: project, home: Path::new("/home/user"), catalog: &catalog },
    )
}
