# SPDX-License-Identifier: MIT
# Draw a suite's results as SVG: a panel per metric, and in it a bar per workload
# and peer. Bars start at a ratio of 1 on a logarithmic scale, so being behind
# points left. -v only=PATTERN keeps the rows whose "workload metric peer" match.
BEGIN {
	FS = "\t"
	split("#2171b5 #fd8d3c #41ab5d #9e9ac8 #d7301f #737373", colours, " ")
	WIDTH = 820; LABELS = 250; ORIGIN = 400; OCTAVE = 68; BAR = 12
}

FNR > 1 && $3 != "-" && ($1 " " $2 " " $3) ~ only {
	if (!($2 in rows))
		metrics[++nmetrics] = $2
	if (!($3 in colour)) {
		colour[$3] = colours[npeers % 6 + 1]
		peers[++npeers] = $3
	}
	if (!(($2, $1) in bars))
		workloads[$2, ++rows[$2]] = $1
	bar[$2, $1, ++bars[$2, $1]] = $3 FS $6
}

function text(x, y, attributes, words) {
	gsub(/&/, "\\&amp;", words)
	gsub(/</, "\\&lt;", words)
	return "<text x='" x "' y='" y "' " attributes ">" words "</text>\n"
}

function rect(x, y, width, height, fill) {
	return "<rect x='" x "' y='" y "' width='" width "' height='" height "' fill='" fill "'/>\n"
}

function position(ratio) {
	ratio = ratio == "inf" || ratio + 0 > 32 ? 32 : ratio + 0 < 0.25 ? 0.25 : ratio
	return int(ORIGIN + OCTAVE * log(ratio) / log(2) + 0.5)
}

function panel(metric,    top, w, b, f, x, shapes, grid, ratio) {
	top = y + 34
	y = top + 4
	for (w = 1; w <= rows[metric]; w++) {
		shapes = shapes text(LABELS, y + 10, "text-anchor='end'", workloads[metric, w])
		for (b = 1; b <= bars[metric, workloads[metric, w]]; b++) {
			split(bar[metric, workloads[metric, w], b], f)
			x = position(f[2])
			shapes = shapes rect(x < ORIGIN ? x : ORIGIN, y, x < ORIGIN ? ORIGIN - x : x - ORIGIN,
				BAR - 1, colour[f[1]])
			shapes = shapes text((x < ORIGIN ? ORIGIN : x) + 4, y + 9, "font-size='10'",
				f[2] == "inf" ? f[2] : sprintf("%.2fx", f[2]))
			y += BAR
		}
		y += 5
	}
	for (ratio = 0.25; ratio <= 32; ratio *= 2)
		grid = grid rect(position(ratio), top, 1, y - top, ratio == 1 ? "#444" : "#ddd") \
			text(position(ratio), top - 4, "text-anchor='middle' fill='#666'", ratio "x")
	return text(12, top - 4, "font-weight='bold'", metric) grid shapes
}

END {
	body = text(12, 22, "font-size='15' font-weight='bold'", title)
	for (p = 1; p <= npeers; p++)
		body = body rect(12 + 132 * (p - 1), 32, 10, 10, colour[peers[p]]) \
			text(26 + 132 * (p - 1), 41, "", peers[p])
	y = 40
	for (m = 1; m <= nmetrics; m++)
		body = body panel(metrics[m])
	print "<svg xmlns='http://www.w3.org/2000/svg' width='" WIDTH "' height='" y + 10 "'",
		"font-family='sans-serif' font-size='12'>"
	print rect(0, 0, "100%", "100%", "white") body "</svg>"
}
