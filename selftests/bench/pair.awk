# SPDX-License-Identifier: MIT
# Set each peer's measurement beside ralloc's. See the script "run".
BEGIN { FS = OFS = "\t" }
NF != 4 { print "bench: not a measurement: " $0 >"/dev/stderr"; failed = 1; next }
$3 == "ralloc" { ours[$1, $2] = $4; own_rows[++own_count] = $1 OFS $2 OFS "-" OFS $4; next }
{ rows[++count] = $0 }

END {
	print "workload", "metric", "peer", "ours", "theirs", "ratio"
	for (i = 1; i <= count; i++) {
		split(rows[i], row)
		if (!((row[1], row[2]) in ours)) {
			print "bench: ralloc has no " row[2] " for " row[1] >"/dev/stderr"
			failed = 1
			continue
		}
		own_value = ours[row[1], row[2]]
		over = row[2] ~ /_share$/ ? own_value : row[4]
		under = row[2] ~ /_share$/ ? row[4] : own_value
		ratio = under > 0 ? sprintf("%.3f", over / under) : over > 0 ? "inf" : 1
		print row[1], row[2], row[3], own_value, row[4], ratio
	}
	alone = ("PEERS" in ENVIRON) && ENVIRON["PEERS"] == ""
	for (i = 1; alone && i <= own_count; i++)
		print own_rows[i], "-", "-"
	exit failed || !(alone ? own_count : count)
}
