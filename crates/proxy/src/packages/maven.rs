//! Maven's `settings.xml`.

use roxmltree::{Document, Node};
use url::Url;

use super::scrub::Scrubber;

/// Properties and servers hold passwords under any name.
const LEFT_OUT: [&str; 4] = ["localRepository", "properties", "proxies", "servers"];
const END: &str = "</settings>\n";

impl Scrubber<'_> {
    pub fn maven(&mut self, text: &str) -> String {
        let Ok(document) = Document::parse(text) else { return format!("<settings>{END}") };
        let servers = document.descendants().filter(|node| node.has_tag_name("server"));
        let logins: String = servers.filter_map(|server| self.maven_login(server)).collect();
        format!(
            "<settings>{}<servers>{logins}</servers>{END}",
            self.content(document.root_element())
        )
    }

    fn content(&mut self, parent: Node<'_, '_>) -> String {
        let mut content = String::new();
        for node in parent.children() {
            let name = node.tag_name().name();
            if node.is_text() {
                content +=
                    &escaped(&self.value(node.text().unwrap_or_default()).unwrap_or_default());
            } else if node.is_element() && !LEFT_OUT.contains(&name) {
                content += &format!("<{name}>{}</{name}>", self.content(node));
            }
        }
        content
    }

    /// A server's login is for the mirror or repository of the same id.
    fn maven_login(&mut self, server: Node<'_, '_>) -> Option<String> {
        let id = field(server, "id")?;
        let namesakes = server.document().descendants().filter(|&it| field(it, "id") == Some(id));
        let url = namesakes.filter_map(|it| Url::parse(field(it, "url")?).ok()).next()?;
        let [user, password] =
            ["username", "password"].map(|name| Some(self.expanded(field(server, name)?)));
        // Only Maven can read one that it has encrypted.
        let password = password.filter(|password| !password.starts_with('{'))?;
        let login = self.lend(&url, "toprope:", &format!("{}:{password}", user?))?;
        let (id, (user, password)) = (escaped(id), login.split_once(':')?);
        Some(format!(
            "<server><id>{id}</id><username>{user}</username><password>{password}</password></server>"
        ))
    }
}

/// `settings` is what [`Scrubber::maven`] gave.
pub fn with_proxy(settings: Option<&str>, port: u16) -> String {
    let proxies = ["http", "https"].map(|scheme| {
        format!(
            "<proxy><id>toprope-{scheme}</id><protocol>{scheme}</protocol><host>127.0.0.1</host>\
             <port>{port}</port><nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>"
        )
    });
    let start = settings.map_or("<settings>", |text| text.trim_end_matches(END));
    format!("{start}<proxies>{}</proxies>{END}", proxies.concat())
}

fn field<'a>(parent: Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(parent.children().find(|node| node.has_tag_name(name))?.text()?.trim())
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
