"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc

import click

from taxolearn import __version__
from taxolearn._cli.demo import demo
from taxolearn._cli.evaluate import compare, evaluate
from taxolearn._cli.inspect import explain, info, preview, taxonomy
from taxolearn._cli.predict import pick, predict, serve, suspects
from taxolearn._cli.project import project
from taxolearn._cli.terminal import Commands
from taxolearn._cli.train import calibrate, train, update


@click.group(
    cls=Commands,
    commands=[
        demo,
        preview,
        train,
        predict,
        evaluate,
        compare,
        calibrate,
        explain,
        info,
        update,
        taxonomy,
        serve,
        suspects,
        pick,
        project,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__)
def main() -> None:
    """Classify texts or feature vectors into large taxonomies. Start with: taxolearn demo"""
    # A file's rows are millions of small lists in no cycle. The collector would walk them again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # nor need it walk all of Numba before the process ends
