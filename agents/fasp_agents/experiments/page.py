"""An experiment's method and results as a Markdown page with its figures."""

import io
from pathlib import Path

from fasp_agents.experiments import Results
from fasp_agents.machine import describe_machine
from fasp_envs.toolkit.basics import write_atomically


def write_page(folder: Path, name: str, method: str, results: Results, command: str, seconds: float) -> list[Path]:
    title, _, text = method.partition("\n")
    parts = [f"# {title.rstrip('.')}", text.strip()]
    parts += [f"## {table.title}\n\n{table.markdown().strip()}" for table in results.tables]
    parts += results.notes
    written = [folder / f"{name}.md"]
    for number, (caption, draw) in enumerate(results.figures.items(), 1):
        from matplotlib.figure import Figure

        draw(figure := Figure(figsize=(9, 3.6), layout="constrained"))
        figure.savefig(content := io.BytesIO(), format="png", dpi=100)
        written.append(folder / f"{name}-{number}.png")
        write_atomically(written[-1], content.getvalue())
        parts.append(f"## {caption}\n\n![{caption}]({written[-1].name})")
    parts.append(f"Written by `{command}` in {seconds:.0f} s on {describe_machine()}.")
    write_atomically(written[0], ("\n\n".join(parts) + "\n").encode())
    return written
