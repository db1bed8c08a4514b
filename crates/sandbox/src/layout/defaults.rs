//! What every sandbox sees, and what none does. Relative paths are under the user's home folder.

#[cfg(target_os = "macos")]
pub const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/etc",
    "/opt",
    "/nix/store",
    "/Applications",
    "/Library",
    "/System",
    "/private/var/db",
    "/private/var/select",
];

#[cfg(not(target_os = "macos"))]
pub const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/nix/store",
    "/home/linuxbrew/.linuxbrew",
    "/sys/devices/system/cpu",
];

/// Landlock only: bubblewrap makes its own `/dev`.
pub const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];

pub const TOOLCHAINS: &[&str] = &[
    ".rustup",
    ".cargo/bin",
    ".pyenv",
    ".nvm",
    ".volta",
    ".asdf",
    ".rbenv",
    ".sdkman",
    ".bun/bin",
    ".deno/bin",
    ".npm-global",
    ".local/bin",
    ".local/lib",
    ".local/pipx",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/mise",
    ".local/share/fnm",
    ".local/share/pnpm",
    ".tool-versions",
    "go/bin",
];

/// What shows that the folder above a `bin` on `PATH` is an installation of Python, Node.js or conda.
pub const PREFIX_MARKS: &[&str] = &["pyvenv.cfg", "lib/node_modules", "conda-meta"];

/// Packages that the user has already downloaded, for a sandbox with no cache of its own.
pub const DOWNLOADED: &[&str] = &[".cargo/registry", ".cargo/git", "go/pkg/mod"];

/// Variables that name a toolchain's folder. They are passed on, and the folder is visible.
pub const TOOLCHAIN_VARIABLES: &[&str] = &[
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "NVM_DIR",
    "VOLTA_HOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "JAVA_HOME",
    "GOROOT",
];

/// Other variables that are passed on, as is `LC_*`.
pub const VARIABLES: &[&str] = &[
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TERM",
    "COLORTERM",
    "NO_COLOR",
    "CI",
    "USER",
    "LOGNAME",
    "SHELL",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_EDITOR",
];

/// Hidden even inside a grant, unless the profile grants that very path.
pub const SECRETS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".password-store",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/gh",
    ".config/gcloud",
    ".config/git/credentials",
    ".local/share/keyrings",
    ".local/share/uv/credentials",
    #[cfg(target_os = "macos")]
    "Library/Keychains",
];

/// Files that only their permissions protect, which would not stop a sandbox started by root.
pub const ROOT_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/letsencrypt",
    "/etc/krb5.keytab",
    "/etc/wireguard",
    "/etc/NetworkManager",
    "/etc/kubernetes",
    #[cfg(target_os = "macos")]
    "/Library/Keychains",
    // A second way to every user's files.
    #[cfg(target_os = "macos")]
    "/System/Volumes/Data",
];

/// Settings and logins that a command such as `pip config set` writes, beside those whose name ends in `rc`. Files that
/// programs write unasked are left out, since a note about them would come with every run.
pub const SETTINGS: &[&str] = &[
    ".aws/config",
    ".aws/credentials",
    ".bash_profile",
    ".bundle/config",
    ".cargo/config.toml",
    ".cargo/credentials.toml",
    ".config/git/attributes",
    ".config/git/config",
    ".config/git/ignore",
    ".config/go/env",
    ".config/pip/pip.conf",
    ".config/pnpm/rc",
    ".config/pypoetry/config.toml",
    ".config/uv/uv.toml",
    ".git-credentials",
    ".gitconfig",
    ".gitignore_global",
    ".gradle/gradle.properties",
    ".m2/settings.xml",
    ".pip/pip.conf",
    ".profile",
    ".ssh/config",
    ".yarnrc.yml",
    ".zprofile",
    ".zshenv",
];

/// The same in Cargo's own folder.
pub const CARGO_SETTINGS: &[&str] = &["config.toml", "credentials.toml"];

/// Where programs are installed for one user.
pub const PROGRAM_FOLDERS: &[&str] = &[".cargo/bin", ".local/bin", "go/bin"];

/// Installed packages often ship instruction files and CI workflows, so names are not protected in these folders.
pub const PACKAGE_FOLDERS: &[&str] = &["node_modules", "site-packages"];

/// The kernel executes one of these to start any dynamically linked program.
pub const LOADERS: &[&str] = &[
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
    "/lib/ld-musl-x86_64.so.1",
    "/lib/ld-musl-aarch64.so.1",
];
