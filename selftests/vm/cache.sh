# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Fetching Debian packages, from any suite, into a cache outside the checkout.

need=$(dirname "${BASH_SOURCE[0]}")/../../scripts/need
cache=${RALLOC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ralloc}

# The architecture of the packages that are fetched.
arch=amd64

say() { echo "${0##*/}: $*" >&2; }
die() { say "$*"; exit 1; }

# Run an apt program on a private state, so that the host's is left alone.
private_apt() {
	"$1" -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o "Dir::State::Lists=$work/lists" -o Dir::State::Status=/dev/null \
		-o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)" \
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch,amd64" "${@:2}"
}

# use_suites SUITE...: point the private state at the mirrors that apt uses.
use_suites() {
	local suite mirrors filter

	command -v apt-get >/dev/null ||
		die "no apt here; set RALLOC_KERNEL_SOURCE to a kernel tree and use latest or debug"
	"$need" debian-archive-keyring
	# shellcheck disable=SC2016
	mirrors=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
		grep -E '^(bullseye|bookworm|trixie|forky|sid|(old|un)?stable|testing)(-security)? ') ||
		die "apt has no Debian mirror; set RALLOC_KERNEL_SOURCE to a kernel tree"
	for suite; do
		filter='^[a-z]+ '
		[[ $suite != *-security ]] || filter='^[a-z]+-security '
		awk -v filter="$filter" -v suite="$suite" '$0 ~ filter && $2 ~ /debian/ {
			print "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]",
				$2, suite, "main"
			exit
		}' <<<"$mirrors"
	done >"$work/sources.list"
	mkdir -p "$work/lists/partial"
	private_apt apt-get -qq update
}

newest() {
	private_apt apt-cache pkgnames | grep -Ex "$1" | sort -V | tail -n 1 ||
		die "the archive has no package like $1"
}

unpack() {
	local deb

	say "downloading $*"
	(cd "$work" && private_apt apt-get -qq download "$@")
	for deb in "$work"/*.deb; do
		dpkg-deb -x "$deb" "$work/root"
	done
}

# cached NAME COMMAND...: print the cache's directory NAME, once COMMAND has made
# it. COMMAND fills $dir, and may use $work. Call it last, or in a subshell.
cached() {
	dir=$cache/$1
	if [[ ! -e $dir/.ready ]]; then
		mkdir -p "$cache"
		exec 9>"$dir.lock"
		flock 9
	fi
	if [[ ! -e $dir/.ready ]]; then
		work=$(mktemp -d "$cache/work.XXXXXX")
		trap 'rm -rf "$work"' EXIT
		rm -rf "$dir"
		mkdir "$dir"
		unset MAKEFLAGS MAKELEVEL MFLAGS
		"${@:2}"
		touch "$dir/.ready"
	fi
	echo "$dir"
}
