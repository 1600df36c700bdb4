"""Small files in the layouts of MCFM and DYNNLO."""


def mcfm10(
    folder, part="lo", values=(1, 2), *, suffix="", title="pt", scales="125__125_", edges=None
):
    edges = range(len(values) + 1) if edges is None else edges
    rows = [
        f"{a:.7f}\t{b:.7f}\t{v:.7f}\t0.1" for a, b, v in zip(edges, edges[1:], values, strict=False)
    ]
    header = [
        f"# {title}",
        "# underflow\t0\t0",
        "# overflow\t0.5\t0.1",
        f"# sum\t{sum(values) + 0.5}\t0.2",
    ]
    path = folder / f"W_only_{part}_CT14nnlo_{scales}_run_{title.replace(' ', '_')}{suffix}.txt"
    path.write_text("\n".join([*header, "# xmin\txmax\tcross\tnumerror", *rows, ""]))
    return path


def topdrawer(title, rows, low=0.0, high=8.0, width=2.0):
    """One block; ``rows`` maps centres to densities."""
    table = "".join(f"  {x:.5f}  {y:.5f}  0.01\n" for x, y in rows.items())
    return (
        f'  SET SYMBOL 5O SIZE 1.8\n  TITLE BOTTOM "{title}   "\n  SET LIMITS X {low} {high}\n'
        f"  SET ORDER X Y DY\n{table}   PLOT\n\n"
        f'  TITLE 2.8 1.2 "INTGRL = {width * sum(rows.values()):.4E}   AVGE = 0"\n   NEW PLOT\n\n'
    )


def dynnlo(path, order=0, mur=91.0, muf=91.0, *, part="tota", blocks=None, pdf="CT14", sqrts=7000):
    header = (
        f" ( Cross-section is: 6.0 +/- 0.1 )\n\n (sqrts= {sqrts}\n (ih1= 1   ih2= 1\n"
        f" (dynamicscale= F\n (muf= {muf}\n (mur= {mur}\n (order= {order}\n (part= {part}\n"
        f" (PDFname={pdf}   PDFmember= 0\n (runstring=run\n\n"
    )
    default = topdrawer("y", {1: 1 + order + mur / 1000, 5: 2 + order + muf / 1000})
    path.write_text(header + (blocks or default))
    return path


def mcfm8(kind, histograms, part="lo"):
    """The text of a file; ``histograms`` lists (title, densities) on bins of 2 from 0."""
    mark = {"dat": " (", "top": " (", "gnu": "#", "C": "//"}[kind]
    settings = {"nproc": 1, "part": part, "sqrts": 8000, "scale": 80, "facscale": 80}
    lines = [f"{mark} Cross-section is:  {2 * sum(histograms[0][1])} +/- 0.1)"]
    lines += [f"{mark}  {value}  [{key}] " for key, value in settings.items()]
    lines += [f"{mark}no  [dynamicscale]", "{" * (kind == "C")]
    for n, (title, values) in enumerate(histograms, 1):
        rows, high = {2 * i + 1: v for i, v in enumerate(values)}, 2 * len(values)
        if kind == "top":
            lines.append(topdrawer(title, rows, high=high))
        elif kind == "dat":
            lines += [f" HIST = {n}", f" {title}", *(f" {x} {y} 0.01" for x, y in rows.items())]
            lines += ["", f" AVG = 0  RMS = 0 INTEGRAL = {2 * sum(values)}"]
        elif kind == "gnu":
            lines += [
                f' set xlabel "{title}"',
                f" set xrange [ 0: {high}]",
                ' plot "-" with histeps',
            ]
            lines += [*(f" {x} {y} 0.01" for x, y in rows.items() if y), " e"]
        else:
            lines.append(f'TH1F *hist = new TH1F( "id{n}", "{title}", {len(values)}, 0, {high});')
            lines += [
                f"xbin = id{n}->FindBin( {x} );\nid{n} -> SetBinContent( xbin, {y} );\n"
                f"id{n} -> SetBinError( xbin, 0.01 );"
                for x, y in rows.items()
                if y
            ]
    return "\n".join([*lines, "}" * (kind == "C"), ""])
