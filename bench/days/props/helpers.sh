# For the scripts that set a day up.

# Writes standard input to a file, and makes its folders.
put() { mkdir -p "$(dirname "$1")" && cat >"$1"; }

save() { git add -A && git commit -qm "$1"; }

# Makes the remote NAME.git under a URL or folder, and pushes every branch to it.
publish() {
  git init -q --bare "{{remotes}}/$2.git"
  git remote add origin "$1/$2.git"
  git push -qu origin --all
}

# Goes on as a teammate, in a fresh clone of a remote.
as_teammate() {
  export GIT_{AUTHOR,COMMITTER}_NAME=Teammate GIT_{AUTHOR,COMMITTER}_EMAIL=teammate@corp.example
  cd "$(mktemp -d "{{world}}/teammate.XXXX")"
  git clone -q "{{remotes}}/$1.git" .
}
