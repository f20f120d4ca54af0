//! A package registry behind the company's proxy.

use std::fs;

use toprope_testkit::{HttpServer, Internet, Rig, StatusCode, json};

pub const REGISTRY: &str = "https://packages.example.com";
pub const TOKEN: &str = "registry-token-5d1c90ab";
/// `me:` and the token, as Basic authentication has it.
const LOGIN: &str = "bWU6cmVnaXN0cnktdG9rZW4tNWQxYzkwYWI=";

/// Serves the files in `~/served`. Paths with `private` in them need the token.
pub fn registry() -> (Rig, Internet, HttpServer) {
    let rig = crate::rig();
    let folder = rig.path("~/served");
    let server = HttpServer::start(move |request| {
        let path = request.path.split('?').next().unwrap().replace("%2f", "/");
        let shown = request.header("authorization").unwrap_or_default();
        let is_known = shown.ends_with(TOKEN) || shown.ends_with(LOGIN);
        let kind = if path.ends_with('/') { "text/html" } else { "application/json" };
        let file = folder.join(&path[1..]);
        let (status, content) = match fs::read(&file).or_else(|_| fs::read(file.join("index"))) {
            _ if path.contains("private") && !is_known => (StatusCode::UNAUTHORIZED, Vec::new()),
            _ if !request.method.is_safe() => (StatusCode::OK, b"{}".into()),
            Ok(content) => (StatusCode::OK, content),
            Err(_) => (StatusCode::NOT_FOUND, Vec::new()),
        };
        (status, [("content-type", kind), ("www-authenticate", "Basic realm=\"r\"")], content)
    });
    let internet = rig.internet();
    internet.host("packages.example.com", server.port());
    (rig, internet, server)
}

pub fn npm_package(rig: &Rig, name: &str) {
    let mut manifest = json!({"name": name, "version": "1.0.0"});
    rig.write("~/package/package.json", manifest.to_string());
    rig.write("~/package/index.js", format!("console.log('{name} works')"));
    let pack =
        format!("cd; mkdir -p served/{name}; tar -cz package | tee served/{name}/1.tgz | sha1sum");
    let sum = rig.bare(&pack).stdout;
    manifest["dist"] = json!({"tarball": format!("{REGISTRY}/{name}/1.tgz"), "shasum": sum[..40]});
    let versions =
        json!({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}});
    rig.write(format!("~/served/{name}/index"), versions.to_string());
    rig.write("~/.npmrc", format!("registry={REGISTRY}/\n//packages.example.com/:_authToken={TOKEN}\nupdate-notifier=false\nfetch-retries=0\ncafile=~/../company-ca.pem\n"));
    rig.write(
        "package.json",
        json!({"name": "app", "version": "1.0.0", "dependencies": {name: "1"}}).to_string(),
    );
}
