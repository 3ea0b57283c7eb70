"""What the commands of the LSTM and the Transformer share."""

import argparse
import gzip
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm import tqdm

from nnviz.core.errors import UserError
from nnviz.files.text import open_text
from nnviz.learn.language.characters import for_training
from nnviz.learn.language.corpus import Corpus, divided
from nnviz.learn.language.training import alphabet_of

UNFINISHED = "The training was stopped before its end, so the model was not measured."
_SAVE_EVERY = 500
Action = Callable[[argparse.Namespace], None]


def read_corpus(path: Path) -> Corpus:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if "\0" in (text := open_text(data).read()):
        raise UserError(f"{path} is not plain text. Save it as a .txt file, in UTF-8.")
    return divided(for_training(text))


def to_train_on(given: argparse.Namespace) -> tuple[Corpus, str]:
    """The text's parts, and the characters to learn."""
    if given.model.exists() and given.model.samefile(given.text):
        raise UserError("The model would overwrite the text. Give it another name.")
    corpus = read_corpus(given.text)
    alphabet = alphabet_of(corpus.training)
    if rare := sorted(set(corpus.training) - set(alphabet)):
        print(f"The {len(rare):,} rarest characters are read as unknown: {''.join(rare)!r:.200}")
    return corpus, alphabet


def follow(updates: Iterator[float], count: int, save: Callable[[], None]) -> None:
    """Run a training behind a progress bar, and save now and then."""
    with tqdm(updates, "Training", count, unit=" updates", mininterval=1) as bar:
        for done, bits in enumerate(bar):
            bar.set_postfix_str(f"{bits:.2f} bits a character", refresh=False)
            if done % _SAVE_EVERY == 0:
                save()


def add_commands(
    parser: argparse.ArgumentParser, training: Action, measuring: Action
) -> argparse.ArgumentParser:
    """It returns `train`, to which a model adds its own options."""
    commands = parser.add_subparsers(required=True)
    train = commands.add_parser("train", help="train a model, and measure it")
    measure = commands.add_parser("measure", help="measure a model on the text's held-out parts")
    for command, run in (train, training), (measure, measuring):
        command.add_argument("text", type=Path, help="a .txt or .txt.gz, a paragraph to a line")
        command.add_argument("model", type=Path, help="the model's .safetensors file")
        command.set_defaults(run=run)
    train.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    train.add_argument("--source", help="the text's title and credit, for the page")
    return train


def run_command(parser: argparse.ArgumentParser, arguments: list[str] | None) -> None:
    given = parser.parse_args(arguments)
    try:
        given.run(given)
    except (UserError, OSError, EOFError) as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        raise SystemExit(f"Stopped. Training saves every {_SAVE_EVERY} updates.") from None
