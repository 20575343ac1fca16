# SPDX-License-Identifier: MIT
# Given a suite's targets and its results, print a table per metric and then
# how each target stands. See the script "run".
BEGIN { FS = "\t" }
FILENAME ~ /targets$/ { if (NF == 5 && !/^#/) targets[++ntargets] = $0; next }
FNR == 1 { next }

{
	if (!($2 in nworkloads))
		metrics[++nmetrics] = $2
	if (!(($2, $1) in ours))
		workloads[$2, ++nworkloads[$2]] = $1
	ours[$2, $1] = $4
}

$3 != "-" {
	results[++nresults] = $0
	if (!(($2, $3) in has_peer))
		peers[$2, ++npeers[$2]] = $3
	has_peer[$2, $3]
	cell[$2, $1, $3] = sprintf("%12s %7s", $5, $6 == "inf" ? $6 : sprintf("%.2fx", $6))
}

function table(metric,    w, p, key) {
	printf "\n%-38s %12s", metric, "ralloc"
	for (p = 1; p <= npeers[metric]; p++)
		printf " %12s %7s", peers[metric, p], "ratio"
	for (w = 1; w <= nworkloads[metric]; w++) {
		key = metric SUBSEP workloads[metric, w]
		printf "\n%-38s %12s", workloads[metric, w], ours[key]
		for (p = 1; p <= npeers[metric]; p++)
			printf " %20s", cell[key, peers[metric, p]]
	}
	print ""
}

function print_target_status(target,    t, r, i, n, logs, worst, where, got) {
	split(target, t)
	for (i = 1; i <= nresults; i++) {
		split(results[i], r)
		if (r[1] !~ t[1] || r[2] != t[2] || r[3] !~ "^(" t[3] ")$" || r[6] == "inf")
			continue
		logs += log(r[6] > 0 ? r[6] : 0.0005)
		if (!n++ || r[6] + 0 < worst) {
			worst = r[6] + 0
			where = r[1] (r[3] == t[3] ? "" : ", " r[3])
		}
	}
	if (!n)
		return
	got = t[4] == "each" ? worst : exp(logs / n)
	printf "%-6s %s, %s, %s of %d like /%s/: %.2fx%s, target %sx\n",
		(got >= t[5] + 0 ? "met" : "MISSED"), t[2], t[3], (t[4] == "each" ? "worst" : t[4]),
		n, t[1], got, (t[4] == "each" ? " (" where ")" : ""), t[5]
}

END {
	for (m = 1; m <= nmetrics; m++)
		table(metrics[m])
	print ""
	for (k = 1; k <= ntargets; k++)
		print_target_status(targets[k])
}
