//! The frame around every page, and the files that it loads.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use maud::{DOCTYPE, Markup, Render, html};

pub fn assets<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let style = concat!(include_str!("../assets/base.css"), include_str!("../assets/parts.css"));
    let files = [
        ("/assets/style.css", "text/css; charset=utf-8", style),
        ("/assets/page.js", "text/javascript; charset=utf-8", include_str!("../assets/page.js")),
        ("/assets/logo.svg", "image/svg+xml", include_str!("../assets/logo.svg")),
    ];
    files.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    })
}

/// Whether an open page asks for itself again. It then uses only the elements marked `data-live`.
pub fn is_refresh(headers: &axum::http::HeaderMap) -> bool {
    headers.contains_key("x-refresh")
}

/// Strokes on a square of 24.
#[derive(Debug, Clone, Copy)]
pub struct Icon(&'static str);

impl Icon {
    pub const GRID: Self = Self("M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z");
    pub const LIST: Self = Self("M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1");
    pub const SHIELD: Self = Self("M12 3l8 3v6c0 4-3 8-8 9-5-1-8-5-8-9V6zM9 12l2 2 4-4");
    pub const SCREEN: Self = Self("M3 5h18v11H3zM8 20h8M12 16v4");
    pub const PLUS: Self = Self("M12 5v14M5 12h14");
    pub const CHECK: Self = Self("M5 13l4 4L19 7");
    pub const CHAIN: Self = Self("M9 8H7a4 4 0 000 8h2M15 8h2a4 4 0 010 8h-2M8 12h8");
    pub const CONTRAST: Self = Self("M12 4a8 8 0 100 16 8 8 0 000-16v16M12 9h7M12 15h7");
}

impl Render for Icon {
    fn render(&self) -> Markup {
        html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(self.0) {} } }
    }
}

pub struct Link {
    pub href: &'static str,
    pub label: &'static str,
    pub icon: Icon,
}

pub struct Frame<'a> {
    /// What every address on the page is relative to.
    pub base: &'a str,
    pub edition: &'a str,
    pub links: &'a [Link],
    /// The label of the link that this page is under.
    pub section: &'a str,
    /// A WebSocket that says when to refresh. Without one the page polls.
    pub changes: Option<&'a str>,
    pub head: Markup,
    pub footer: Markup,
}

impl Frame<'_> {
    pub fn around(&self, title: &str, content: Markup) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · toprope" }
                    base href=(self.base);
                    link rel="icon" href="assets/logo.svg";
                    link rel="stylesheet" href="assets/style.css";
                    script type="module" src="assets/page.js" {}
                    (self.head)
                }
                body data-changes=[self.changes] {
                    aside.side {
                        a.brand href="./" {
                            img src="assets/logo.svg" alt="" width="26" height="26";
                            "toprope" small { (self.edition) }
                        }
                        nav aria-label="Sections" {
                            @for link in self.links {
                                a href=(link.href) aria-current=[(link.label == self.section).then_some("page")] {
                                    (link.icon) (link.label)
                                }
                            }
                        }
                        footer {
                            (self.footer)
                            button #theme .quiet type="button" aria-label="Switch between light and dark" { (Icon::CONTRAST) }
                        }
                    }
                    main {
                        p #offline .banner hidden { "toprope is not answering, so this page may be out of date." }
                        (content)
                    }
                    div #toast role="status" {}
                }
            }
        }
    }
}
