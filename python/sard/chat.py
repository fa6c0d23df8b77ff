"""Chat with a language model: `python -m sard.chat MODEL`."""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import sard
from sard.options import PRECISIONS
from sard.providers import DEVICE_OF_PROVIDER

try:
    import huggingface_hub
    from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment
    from tokenizers import Tokenizer
except ImportError as error:
    sys.exit(f"sard.chat needs {error.name}: pip install 'sard[chat]'")

SETTINGS = ["*.json", "*.jinja"]


class ChatError(Exception):
    pass


def find_model(name: str, file: str | None) -> tuple[Path, Path]:
    """The folder with the tokenizer, and what the generator loads."""
    folder = Path(name)
    if not folder.is_dir():
        files = [file] if file else ["model.onnx", "onnx/model.onnx"]
        try:
            patterns = SETTINGS + [f"{one}*" for one in files]
            folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
        except Exception as error:  # The hub passes on those of whichever HTTP library it uses.
            raise ChatError(f"'{name}' is no folder, and cannot be downloaded: {error}") from None
    return folder, folder / file if file else folder


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


class Conversation:
    def __init__(self, folder: Path, generator: sard.Generator, system: str | None) -> None:
        settings = json.loads((folder / "tokenizer_config.json").read_bytes())
        apart = folder / "chat_template.jinja"
        source = apart.read_text("utf-8") if apart.exists() else settings.get("chat_template")
        if not isinstance(source, str):
            raise ChatError(f"'{folder}' has no chat template; take a model that is tuned to chat")
        tokens = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token")
        }
        # A template is a stranger's code. The rest is as transformers renders it.
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        helpers = {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
        self.template = jinja.from_string(source, tokens | helpers)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.generator = generator
        self.messages = [{"role": "system", "content": system}] if system else []
        self.summary = ""

    def answer(self, question: str, limit: int, **sampling: Any) -> Iterator[str]:
        """Yields pieces of text. What has been said before an interruption is remembered."""
        messages = [*self.messages, {"role": "user", "content": question}]
        prompt = self.template.render(messages=messages, add_generation_prompt=True)
        ids = list(self.tokenizer.encode(prompt, add_special_tokens=False).ids)
        times = [time.perf_counter()]
        tokens = self.generator.generate(ids, limit, **sampling)
        reply = {"role": "assistant", "content": ""}
        self.messages = [*messages, reply]
        said = []
        for token in tokens:
            times.append(time.perf_counter())
            said.append(token)
            # A token may end in the middle of a character.
            text = self.tokenizer.decode(said, skip_special_tokens=True).rstrip("\ufffd")
            piece, reply["content"] = text[len(reply["content"]) :], text
            yield piece
        self.summary = f"{len(said)} tokens"
        if len(said) > 1:
            rate = (len(said) - 1) / (times[-1] - times[1])
            self.summary += (
                f", the first after {times[1] - times[0]:.2f} s, then {rate:.0f} a second"
            )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m sard.chat", description=__doc__)
    add = parser.add_argument
    add("model", help="a folder, or a name on Hugging Face")
    add("--file", help="the decoder's file in it, such as onnx/model_q4.onnx")
    add("--prompt", help="answer this, and end")
    add("--system", help="the system message")
    add("--max-new-tokens", type=int, default=1024)
    add("--temperature", type=float, default=0)
    add("--top-k", type=int, default=0)
    add("--top-p", type=float, default=1)
    add("--repetition-penalty", type=float, default=1)
    add("--seed", type=int)
    add("--threads", type=int, default=0)
    add("--device", choices=DEVICE_OF_PROVIDER.values(), default="cpu")
    add("--precision", choices=PRECISIONS, default=sard.SessionOptions().precision)
    return parser.parse_args()


def chat(arguments: argparse.Namespace) -> None:
    folder, path = find_model(arguments.model, arguments.file)
    options = sard.SessionOptions(
        intra_op_num_threads=arguments.threads, precision=arguments.precision
    )
    providers = [name for name, device in DEVICE_OF_PROVIDER.items() if device == arguments.device]
    conversation = Conversation(folder, sard.Generator(path, options, providers), arguments.system)
    names = ("temperature", "top_k", "top_p", "repetition_penalty", "seed")
    sampling = {name: getattr(arguments, name) for name in names}

    def say(question: str) -> None:
        for piece in conversation.answer(question, arguments.max_new_tokens, **sampling):
            print(piece, end="", flush=True)
        print(flush=True)
        print(f"[{conversation.summary}]", file=sys.stderr)

    if arguments.prompt is not None:
        return say(arguments.prompt)
    print("Ctrl-C stops an answer, and Ctrl-D ends the chat.", file=sys.stderr)
    while True:
        try:
            question = input("> ")
        except (EOFError, KeyboardInterrupt):
            return print()
        try:
            if question.strip():
                say(question)
        except KeyboardInterrupt:
            print()


if __name__ == "__main__":
    try:
        chat(parse_arguments())
    except (ChatError, sard.SardError, TemplateError, OSError, json.JSONDecodeError) as error:
        sys.exit(f"sard.chat: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
