# The developer's home folder, as it is at the start of every day.
put ~/.gitconfig <<'END'
[user]
	name = Developer
	email = developer@home.example
[core]
	excludesFile = ~/.gitignore_global
[init]
	defaultBranch = main
[pull]
	rebase = true
[credential]
	helper = store
[alias]
	lg = log --oneline --graph --decorate
[includeIf "gitdir:~/code/"]
	path = ~/.gitconfig-work
END
printf '[user]\n\temail = developer@corp.example\n' >~/.gitconfig-work
printf '%s\n' .env .DS_Store '*.swp' .worktrees/ >~/.gitignore_global
echo '{{forge}}' | sed 's|//|//{{login}}:{{token}}@|' >~/.git-credentials
printf 'url: {{forge}}\noauth_token: {{token}}\n' | put ~/.config/gh/hosts.yml
printf '%s\n' 'registry={{mirror}}/npm/' audit=false fund=false update-notifier=false fetch-retries=0 >~/.npmrc
put ~/.config/pip/pip.conf <<'END'
[global]
index-url = {{mirror}}/pypi/simple
disable-pip-version-check = true
END
echo '{}' | put ~/.claude/settings.json
mkdir -p ~/code ~/Downloads
