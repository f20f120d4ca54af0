//! Servers that a command could not reach.

use toprope_core::{Action, ActionKind, Profile};

use super::complaints::words;
use super::{Finding, Inquiry, permissions_line};

const REFUSED: &str =
    "connection refused|econnrefused|t connect|failed to connect|unable to connect";
const NO_ROUTE: &str = "not resolve host|eai_again|failure in name resolution|network is unreachable|unknownhostexception";
/// Those of MySQL, PostgreSQL, RabbitMQ, Redis, Elasticsearch, memcached, Ollama and MongoDB.
const USUAL_PORTS: [u16; 8] = [3306, 5432, 5672, 6379, 9200, 11211, 11434, 27017];

impl Inquiry<'_> {
    pub(super) fn services(&self) -> Vec<Finding> {
        let unproxied = self.complaints.saying(NO_ROUTE).next().map(|_| Finding {
            what: "a program went past the proxy, which is the session's only way to the network"
                .into(),
            help: "have it use the proxy in `HTTPS_PROXY`; no policy line opens another way".into(),
        });
        self.closed_ports().into_iter().map(|port| self.closed(port)).chain(unproxied).collect()
    }

    fn closed_ports(&self) -> Vec<u16> {
        let session = self.session;
        if self.complaints.saying(REFUSED).next().is_none()
            || session.opened.profile == Profile::Observer
        {
            return Vec::new();
        }
        // Lower numbers are more often those of lines and errors.
        let port = |word: &str| word.parse().ok().filter(|port: &u16| *port >= 1024);
        let mut ports: Vec<_> =
            self.complaints.saying(REFUSED).flat_map(|it| it.words()).filter_map(port).collect();
        if ports.is_empty() {
            ports.extend(words(self.ended.command).filter_map(port).chain(USUAL_PORTS));
        }
        let (on_host, opened) = (toprope_sandbox::ports_of_the_host(), session.named_services());
        ports.retain(|port| {
            on_host.contains(port) && !opened.contains(port) && !session.dirs.is_console_port(*port)
        });
        ports
    }

    fn closed(&self, port: u16) -> Finding {
        let service = format!("localhost:{port}");
        let line = permissions_line(&[Action::new(ActionKind::Network, &service)]);
        Finding {
            what: format!("the server on `{service}` is on your machine, and not in the session"),
            help: self.session.opened_by_either(&line, ActionKind::Network, &service),
        }
    }
}
