//! The few variables that a server inherits.

use std::ffi::OsString;

/// What `npx`, `uvx` and their runtimes need in order to find programs, caches, certificates and
/// package indexes. Compared without regard to case, as npm and Windows do.
const BASICS: &str = "\
    PATH HOME USER LOGNAME SHELL TERM TZ LANG LC_ALL LC_CTYPE TMPDIR \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE AWS_CA_BUNDLE \
    NO_PROXY NPM_CONFIG_CACHE NPM_CONFIG_PREFIX UV_CACHE_DIR UV_TOOL_DIR UV_PYTHON_INSTALL_DIR \
    NODE_USE_ENV_PROXY JAVA_HOME DOCKER_CONTEXT PLAYWRIGHT_BROWSERS_PATH \
    APPDATA LOCALAPPDATA COMSPEC HOMEDRIVE HOMEPATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES \
    PROGRAMFILES(X86) PROGRAMDATA WINDIR SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE";

/// What a server needs in order to show a window, or to open a page for signing in.
const DESKTOP: &str = "\
    DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS BROWSER \
    XDG_RUNTIME_DIR XDG_SESSION_TYPE XDG_CURRENT_DESKTOP XDG_DATA_DIRS XDG_CONFIG_DIRS \
    WSL_DISTRO_NAME WSL_INTEROP";

/// Inherited with their login, without which a server reaches nothing. The policy masks it.
const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY";

/// Inherited too, unless the address has a user name, password or query in it.
const ADDRESSES: &str = "\
    DOCKER_HOST NPM_CONFIG_REGISTRY UV_DEFAULT_INDEX UV_INDEX_URL PIP_INDEX_URL";

pub(super) fn inherited() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os()
        .filter(|(name, value)| is_basic(&name.to_string_lossy(), &value.to_string_lossy()))
}

fn is_basic(name: &str, value: &str) -> bool {
    let among = |names: &str| names.split(' ').any(|one| one.eq_ignore_ascii_case(name));
    let after_login = value.rsplit('@').next().unwrap_or_default();
    among(BASICS)
        || among(DESKTOP)
        || (among(PROXIES) && !after_login.contains('?'))
        || (among(ADDRESSES) && !value.contains(['@', '?']))
}

#[cfg(test)]
mod tests {
    use super::is_basic;

    #[test]
    fn a_proxy_is_inherited_with_its_login_and_an_index_only_without() {
        assert!(is_basic("https_proxy", "http://proxy.example:3128"));
        assert!(is_basic("https_proxy", "http://me:pw@proxy.example:3128"));
        assert!(!is_basic("https_proxy", "http://proxy.example:3128?key=pw"));
        assert!(is_basic("PIP_INDEX_URL", "https://index.example"));
        assert!(!is_basic("PIP_INDEX_URL", "https://me:pw@index.example"));
        assert!(!is_basic("NPM_TOKEN", "abc"));
    }
}
