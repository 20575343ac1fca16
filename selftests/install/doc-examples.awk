# SPDX-License-Identifier: MIT
# Write each C or C++ block of Markdown and reStructuredText files into the
# directory "to", as a file named for where it came from. -v languages=python
# selects Python blocks instead.
BEGIN { languages = "(" (languages ? languages : "c|c\\+\\+|cpp") ")$" }

function start(language,    page) {
	page = FILENAME
	gsub(/.*\/|\..*/, "", page)
	file = to "/" page "-" FNR (language == "c" ? ".c" : language == "python" ? ".py" : ".cc")
}

FNR == 1 || /^```$/ { file = "" }
indent != "" && NF && index($0, indent) != 1 { file = indent = "" }
file != "" && !/^ *:[a-z-]+:/ { print substr($0, indent == "" ? 1 : length(indent) + 2) >file }
$0 ~ "^```" languages { start(substr($0, 4)) }
$0 ~ "^ *\\.\\. code(-block)?:: " languages { start($3); indent = $0; sub(/\.\..*/, "  ", indent) }
