"""An experiment's method and results as a Markdown page with its figures."""

import io
from pathlib import Path

from fasp_agents.experiments import Results
from fasp_agents.machine import describe_machine
from fasp_agents.outputs import write_all

PAGE_MARK = b"Written by `fasp reproduce"


def write_page(folder: Path, name: str, method: str, results: Results, command: str, seconds: float) -> list[Path]:
    title, _, text = method.partition("\n")
    parts = [f"# {title.rstrip('.')}", text.strip()]
    parts += [f"## {table.title}\n\n{table.markdown().strip()}" for table in results.tables]
    parts += results.notes
    pictures = {}
    for number, (caption, draw) in enumerate(results.figures.items(), 1):
        from matplotlib.figure import Figure

        draw(figure := Figure(figsize=(9, 3.6), layout="constrained"))
        figure.savefig(content := io.BytesIO(), format="png", dpi=100)
        pictures[folder / f"{name}-{number}.png"] = content.getvalue(), b"Matplotlib"
        parts.append(f"## {caption}\n\n![{caption}]({name}-{number}.png)")
    parts.append(f"Written by `{command}` in {seconds:.0f} s on {describe_machine()}.")
    return write_all({folder / f"{name}.md": (("\n\n".join(parts) + "\n").encode(), PAGE_MARK), **pictures})
