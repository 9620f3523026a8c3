"""Tell the files that exist to hold credentials, so that their text is left out.

A manual or a program that merely mentions a password is none. Keys inside such a text are the
concern of `private_keys`.
"""

import re

from msgspec.structs import replace

from esx.formats import private_keys, types
from esx.formats.collector import TextCollector
from esx.formats.detect import detect
from esx.formats.file import File
from esx.formats.limits import HEAD
from esx.formats.text import is_text, with_plain_line_ends
from esx.job import Job
from esx.model import Content, Document, Parsed
from esx.secrets import is_plain
from esx.secrets.recognition import is_secret_in_link

#: The trait of a resource that has lost some or all of its text here.
TRAIT = "credentials"
_ADVICE = "set extract.credentials=true to index it"
_KEY_LEFT_OUT = f"a private key in its text was left out ({_ADVICE})"

_BY_NAME = re.compile(
    r"(?:[._]netrc|\.pgpass|pgpass\.conf|\.git-credentials|\.htpasswd|\.vault-token|\.passwd-s3fs"
    r"|\.smbcredentials|\.env(?:\.[\w.-]+)?|wp-config\.php|master\.key"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|.*\.(?:p12|pfx|jks|keystore|ppk|tfstate))"
)
_SAMPLE = re.compile(r"(?<![a-z])(?:examples?|samples?|template|tmpl|tpl|dist|schema)(?![a-z])")
_BACKUP = re.compile(r"(?:[.-](?:bak|backup|old|orig|save|\d{1,8})|~)$")
_NAMED_FOR_SECRETS = r"\.?(?:credentials?|secrets?|creds)(?![a-z])"
_SETTINGS_FILES = frozenset(
    {
        *("json", "yaml", "yml", "toml", "ini", "cfg", "conf", "cnf", "config", "properties"),
        *("tfvars", "xml", "kubeconfig"),
    }
)
# These may hold anything, so all their lines must look like settings.
_ANY_FILES = frozenset({"", "txt", "env", "sh"})
_MOST_BYTES = 2**20
_LONGEST_EXTENSION = 4

_SETTING_LINE = (
    r"[ \t]*+(?:[#;].*|---|[\[\]{}].*|- .*|(?:export )?[\"']?[\w./:@-]{1,200}?[\"']?[ \t]*+[:=].*|)"
)
_ALL_SETTINGS = rf"(?:{_SETTING_LINE}\n)*+{_SETTING_LINE}"
_VARIABLE = r"(?m)^(?:export )?[A-Za-z_]\w*+[ \t]*+=[ \t]*+\S"
_SIGNATURES = (
    r"(?:#.*+\n|\s)*+(?:"
    r"machine\s++\S++\s++login\s++\S++\s++password\s++\S"  # netrc
    r"|[\w.$-]++:\$(?:\d|2[aby]|y|apr1)\$"  # shadow and htpasswd
    r"|https?://[^\s:/@]++:[^\s/@]++@[\w.:-]++/?(?:\n|$)"  # git's store
    r"|(?i:[^\n]{0,200}?(?:secret access key|user ?name\"?[,;\t]\"?(?:login_)?password)"
    r"\"?(?:[,;\t]|\n.*[,;\t]))"
    r")"
)
_VALUE = (
    r"[\"']?[ \t]{0,40}+(?:(?:value)?[:=](?![:=])|>(?=[^<\n]{1,200}+</))[ \t]{0,40}+"
    r"(?:[|>][+-]?\n[ \t]{1,40}+)?"  # a YAML block
    r"(?:[\"']?(?:bearer|basic) |[\"']?\$\{\w{1,100}+:[-=])?"  # a scheme, or a variable's default
    r"(\"[^\"\n]{0,500}+|'[^'\n]{0,500}+|[^\s,;<\"']{1,500}+)"
)
# Searched in lower-case text. Each starts with a literal, which is far quicker to find.
_ASSIGNMENTS = (
    r"(pass(?:word|wd|phrase)?)",
    r"(pwd)",
    r"(secret(?:[_.-]?access)?(?:[_.-]?key)?)",
    r"(api[_.-]?key)",
    r"(acc(?:ess|ount)[_.-]?key)",
    r"(private[_.-]?key)",
    r"(key-data)",
    r"(token)",
    r"(auth(?:orization)?)",
    r"(cookie)",
)
_ANY_KEY = r"(?:key|secret|token|pass|pw|auth)\w{0,40}+[\"']?[ \t]{0,40}+[:=] ?\S"
_LOGIN_IN_URL = r"://[^\s:/@\"']{0,100}+:([^\s/@\"']{1,200}+)@"
_PLACEHOLDER = (
    r"(?i)$|[$<%]\{|\$[A-Z_(]+\)?$|\{\{|[<\[{|>~&#!]\W*$|[<%].*[>%]$|!(?:secret|vault|ref|env)"
    r"|enc\[|[*x.]{3,}$|your|.*(?:example|placeholder|redacted|_here$)|[\^~>=]*\d+\.[\dx*]"
    r"|(?:null|none|nil|true|false|yes|no|on|off|string|str|required|optional|password|pass)\W*$"
)
# As in a translation: "Password", "Mot de passe".
_CAPTION = r"[^\W\d_a-z][^\dA-Z_@#$%]*|[^\W\d_a-z][^\s\d]*(?: \S+)+"
_ESCAPE = r"\\u([\da-fA-F]{4})"
_NAMES_A_SERVER = r"\b(?:host|hostname|urls?|nodes|user|username)[\"']? ?[:=][ \"'\[]*+[a-z\d]"


def leaves_out(file: File) -> bool:
    """Whether a file must not be read. If so, its resource gets a warning."""
    out = file.collector
    if out.job.extract.credentials or not (kind := _kind_of(file)):
        return False
    out.traits.add(TRAIT)
    out.warn(f"its text was left out, since it is {kind} ({_ADVICE})")
    return True


def is_credential_file(content: Content, job: Job) -> bool:
    """For a connector that uses a file's bytes itself: whether it must leave them out."""
    with content.open() as stream:
        file = File.of(content, stream, TextCollector(job, 0))
        try:
            file.media_type = detect(file)
            found = leaves_out(file)
        finally:
            file.close()
    if found:
        content.parsed = file.collector.result(file.media_type)
    return found


def without_keys(parsed: Parsed, job: Job) -> Parsed:
    """Take the private keys out of an ordinary text."""
    if job.extract.credentials or not (cleaned := private_keys.remove_from_parsed(parsed)):
        return parsed
    warning = "; ".join(filter(None, [parsed.warning, _KEY_LEFT_OUT]))
    return replace(cleaned, warning=warning, traits=parsed.traits | {TRAIT})


def remove_keys(document: Document, content: Content, job: Job) -> None:
    """The same for any field of a document, wherever its connector got the text."""
    if not job.extract.credentials and private_keys.remove_from_fields(document.fields):
        content.warn(_KEY_LEFT_OUT)
        content.parsed = content.parsed or Parsed()
        content.parsed.traits |= {TRAIT}


def _kind_of(file: File) -> str | None:
    """What a file is, worded to follow "it is", if it holds credentials. Else None."""
    name = _BACKUP.sub("", file.label.replace("\\", "/").rpartition("/")[2].lower())
    is_wide = file.head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if private_keys.is_key_file(_text(file.head).encode() if is_wide else file.head):
        return "a private key"
    if _BY_NAME.fullmatch(name) and not _SAMPLE.search(name):
        return "a private key" if name.startswith("id_") else "a file of credentials"
    extension = name.lstrip(".").rpartition(".")[2] if "." in name[1:] else ""
    if name.startswith("env.") and extension.isalpha() and len(extension) > _LONGEST_EXTENSION:
        extension = "env"  # As in env.production.
    may_be_settings = extension in _SETTINGS_FILES or extension in _ANY_FILES
    if not (may_be_settings or extension == "csv") or _SAMPLE.search(name):
        return None
    if types.family(file.media_type) not in ("text", "xml") and not is_text(file.head):
        return None
    if file.media_type in (types.MAIL, types.MBOX, types.HTML):
        return None
    start = _text(file.head[:1024])
    if re.match(_SIGNATURES, start) or (
        extension == "env" and re.search(_VARIABLE, _text(file.head))
    ):
        return "a file of credentials"
    if extension in _ANY_FILES:
        # The first lines settle it for nearly every text.
        is_settings = re.fullmatch(_ALL_SETTINGS, start.rpartition("\n")[0]) and _is_settings(
            file.head
        )
    else:
        is_settings = may_be_settings
    if is_settings and _has_password(_text(_first_bytes(file, extension)), name):
        return "a file of settings with a password or key"
    return None


def _text(data: bytes) -> str:
    """Names of settings are ASCII, so dropping the NULs is all that a wide encoding needs."""
    data = data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return with_plain_line_ends(data.decode(errors="replace"))


def _is_settings(head: bytes) -> bool:
    text = _text(head)
    return bool(re.fullmatch(_ALL_SETTINGS, text if len(head) < HEAD else text.rpartition("\n")[0]))


def _first_bytes(file: File, extension: str) -> bytes:
    if len(file.head) < HEAD:
        return file.head
    # Long XML is a document or data, not settings.
    if extension == "xml":
        return b""
    data = file.rewound().read(_MOST_BYTES)
    file.rewound()
    return data


def _has_password(text: str, name: str) -> bool:
    # Unlike `str.lower`, this keeps every offset.
    lower = text.encode().lower().decode()
    if re.match(_NAMED_FOR_SECRETS, name) and re.search(_ANY_KEY, lower):
        return True
    if "kind: Secret" in text and re.search(r"(?m)^(?:data|stringData):\n +\S", text):
        return True  # As Kubernetes keeps one.
    if "@" in text and any(
        not re.match(_PLACEHOLDER, each) for each in re.findall(_LOGIN_IN_URL, text)
    ):
        return True
    may_be_caption = False
    for found in (each for name in _ASSIGNMENTS for each in re.finditer(name + _VALUE, lower)):
        value = text[found.start(2) : found.end(2)].lstrip("\"'")
        value = re.sub(_ESCAPE, lambda escape: chr(int(escape[1], 16)), value)
        if re.match(_PLACEHOLDER, value) or _is_another_word(lower, found):
            continue
        if found[1] in ("token", "auth", "authorization", "cookie", "pass"):
            # These also name words of a text, ways to log in, and results of a test.
            if len(value) >= 8 and " " not in value and not is_plain(value):
                return True
        elif re.fullmatch(_CAPTION, value):
            may_be_caption |= " " not in value
        else:
            return True
    return may_be_caption and re.search(_NAMES_A_SERVER, text) is not None


def _is_another_word(text: str, found: re.Match[str]) -> bool:
    """Such as `bypass` or `nextPageToken`, or a comment that shows how to set a password."""
    before = text[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
    if found[1] == "token" and not is_secret_in_link(f"{before}token", found[2]):
        return True
    return before.lstrip().startswith(("#", ";")) or (found[1] == "pass" and before[-1:].isalpha())
