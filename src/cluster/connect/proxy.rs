//! Chooses a proxy by Go's rules (`golang.org/x/net/http/httpproxy`), as kubectl does.

use std::net::IpAddr;

use anyhow::{Context, Result};
use ipnet::IpNet;

use super::address::{Address, Scheme};

#[derive(Clone)]
pub struct Proxy {
    pub address: Address,
    /// The setting that named it.
    pub source: &'static str,
}

/// `proxy-url` applies whatever the environment says.
pub fn choose(
    server: &Address,
    proxy_url: Option<&str>,
    env: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>> {
    let first = |names: [&'static str; 2]| names.into_iter().find_map(|name| Some((name, env(name)?)));
    let chosen = match (proxy_url, server.scheme) {
        (Some(url), _) => Some(("proxy-url", url.into())),
        _ if server.is_loopback() => None,
        _ if first(["NO_PROXY", "no_proxy"]).is_some_and(|(_, list)| exempts(&list, server)) => None,
        (None, Scheme::Https) => first(["HTTPS_PROXY", "https_proxy"]),
        (None, _) => first(["HTTP_PROXY", "http_proxy"]),
    };
    let Some((source, url)) = chosen else { return Ok(None) };
    let address = Address::parse(&url, Scheme::Http)
        .with_context(|| format!("{source} is not a proxy's URL; write http://, https:// or socks5://HOST:PORT"))?;
    Ok(Some(Proxy { address, source }))
}

/// Entries that make no sense are skipped.
fn exempts(no_proxy: &str, server: &Address) -> bool {
    let host = server.host.to_ascii_lowercase();
    let ip = host.parse::<IpAddr>().ok();
    no_proxy.to_ascii_lowercase().split(',').map(str::trim).any(|entry| {
        if entry == "*" {
            return true;
        }
        if let Ok(network) = entry.parse::<IpNet>() {
            return ip.is_some_and(|ip| network.contains(&ip));
        }
        let name = match entry.rsplit_once(':') {
            Some((name, port)) if entry.parse::<IpAddr>().is_err() => {
                if !port.is_empty() && port.parse() != Ok(server.port) {
                    return false;
                }
                name.trim_matches(['[', ']'])
            }
            _ => entry,
        };
        if ip.is_some() {
            return name.parse().ok() == ip;
        }
        match name.strip_prefix("*.").or(name.strip_prefix('.')) {
            Some(domain) => host.ends_with(&format!(".{domain}")),
            None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn address(url: &str) -> Address {
        Address::parse(url, Scheme::Https).unwrap()
    }

    fn source(server: &str, proxy_url: Option<&str>, env: &[(&str, &str)]) -> Option<&'static str> {
        let env = |name: &str| env.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        choose(&address(server), proxy_url, env).unwrap().map(|proxy| proxy.source)
    }

    #[test]
    fn no_proxy_matches_as_in_go() {
        for (list, server, exempt) in [
            ("example.com", "api.example.com", true),
            ("example.com", "example.com", true),
            ("example.com", "notexample.com", false),
            (".example.com", "example.com", false),
            ("*.EXAMPLE.com", "api.example.com", true),
            ("a, ,10.0.0.0/33,<local>, example.com,", "example.com", true),
            ("example.com:6443", "example.com:6443", true),
            ("example.com:6443", "example.com", false),
            ("10.0.0.0/8", "10.1.2.3:6443", true),
            ("2.3", "10.1.2.3", false),
            ("fd00::1", "[fd00::1]:6443", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            (",", "example.com.", false),
            ("*", "example.com", true),
        ] {
            assert_eq!(exempts(list, &address(server)), exempt, "{list} and {server}");
        }
    }

    #[test]
    fn each_scheme_has_its_variable_and_loopback_has_none() {
        let env = [("https_proxy", "p:1"), ("HTTP_PROXY", "p:2")];
        assert_eq!(source("https://a.invalid", None, &env), Some("https_proxy"));
        assert_eq!(source("http://a.invalid", None, &env), Some("HTTP_PROXY"));
        assert_eq!(source("https://127.0.0.2", None, &env), None);
        assert_eq!(source("https://localhost", Some("http://p"), &[("NO_PROXY", "*")]), Some("proxy-url"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_entry_spoils_the_next(junk in r"[a-z0-9.:*/\[\], ]{0,20}|.*") {
            let list = format!("{junk},example.com");
            prop_assert!(exempts(&list, &address("api.example.com")));
        }
    }
}
