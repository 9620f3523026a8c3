"""Open encrypted Office and OpenDocument files with the job's passwords."""

import hashlib
import io
import zipfile
import zlib
from base64 import b64decode
from contextlib import suppress

from esx import Content, Resource, media_type
from esx.formats import File, Unreadable, types
from esx_formats.package import Element, Package, local_name

_ENCRYPTED = "it is encrypted"
# What Excel and PowerPoint encrypt with when a file is only protected against changes.
_EXCEL, _POWERPOINT = "VelvetSweatshop", "/01Hannes Ruescher/01"
_MOST_ROUNDS = 10_000_000


def decrypted_office(file: File) -> File:
    """The same document in the clear. Metadata that is noted on it goes to `file`."""
    import msoffcrypto
    from msoffcrypto.exceptions import DecryptionError, FileFormatError, InvalidKeyError

    with suppress(DecryptionError, FileFormatError):
        locked = msoffcrypto.OfficeFile(io.BytesIO(file.rewound().read()))
        check = {"verify_password": True} if locked.format == "ooxml" else {}
        passwords = list(file.collector.passwords)
        # Word has none built in, and trying one takes a tenth of a second.
        if "word" not in file.media_type:
            passwords.append(_POWERPOINT if file.media_type == types.PPT else _EXCEL)
        for password in passwords:
            with suppress(InvalidKeyError):
                locked.load_key(password=password, **check)
                locked.decrypt(clear := io.BytesIO())
                return _in_place_of(file, clear.getvalue())
    raise Unreadable(_ENCRYPTED)


def decrypted_odf(package: Package, manifest: Element) -> File:
    """Each part is encrypted by itself, or since ODF 1.4 the whole package as one part."""
    for password in package.out.passwords:
        with suppress(ValueError, KeyError, zlib.error):
            parts = {
                (name := lock.getparent().xpath("string(@*[local-name()='full-path'])")): _unlock(
                    package, name, lock, password
                )
                for lock in manifest.iter("{*}encryption-data")
            }
            if "encrypted-package" in parts:
                return _in_place_of(package.file, parts["encrypted-package"])
            with zipfile.ZipFile(clear := io.BytesIO(), "w") as archive:
                for name, data in {"mimetype": package.file.media_type.encode(), **parts}.items():
                    archive.writestr(name, data)
            return _in_place_of(package.file, clear.getvalue())
    raise Unreadable(_ENCRYPTED)


def _unlock(package: Package, name: str, lock: Element, password: str) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.decrepit.ciphers.algorithms import Blowfish
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    said = {
        f"{local_name(node)} {key.rpartition('}')[2]}": value
        for node in lock.iter("{*}*")
        for key, value in node.items()
    }
    key, cipher = _key(said, password), said["algorithm algorithm-name"].lower()
    vector = b64decode(said["algorithm initialisation-vector"])
    with package.open(name.lower()) as stream:
        data = stream.read(package.entries[name.lower()].file_size)
    if cipher.endswith("gcm"):
        try:
            packed = AESGCM(key).decrypt(vector, data.removeprefix(vector), None)
        except InvalidTag:
            raise ValueError("wrong password") from None
    elif "blowfish" in cipher:
        # Its mode, CFB: each block is masked with the one before it, encrypted.
        masks = Cipher(Blowfish(key), modes.ECB()).encryptor().update(vector + data)[: len(data)]
        packed = (int.from_bytes(masks) ^ int.from_bytes(data)).to_bytes(len(data))
    else:
        packed = Cipher(algorithms.AES(key), modes.CBC(vector)).decryptor().update(data)
    inflater, clear = zlib.decompressobj(-15), []
    while not inflater.eof:
        if not (chunk := inflater.decompress(packed, 2**22)) and not inflater.eof:
            raise ValueError("wrong password")
        package.out.limits.count_bytes(len(chunk))
        clear.append(chunk)
        packed = inflater.unconsumed_tail
    return b"".join(clear)


def _key(said: dict[str, str], password: str) -> bytes:
    digest = said.get("start-key-generation start-key-generation-name", "").lower()
    start = hashlib.new("sha256" if "sha256" in digest else "sha1", password.encode()).digest()
    salt = b64decode(said["key-derivation salt"])
    size = min(int(said.get("key-derivation key-size", 16)), 64)
    if "key-derivation argon2-memory" not in said:
        rounds = min(int(said["key-derivation iteration-count"]), _MOST_ROUNDS)
        return hashlib.pbkdf2_hmac("sha1", start, salt, rounds, size)
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

    rounds, lanes, kilobytes = (
        min(int(said[f"key-derivation argon2-{name}"]), most)
        for name, most in (("iterations", 100), ("lanes", 64), ("memory", 2**20))
    )
    kdf = Argon2id(salt=salt, length=size, iterations=rounds, lanes=lanes, memory_cost=kilobytes)
    return kdf.derive(start)


def _in_place_of(file: File, data: bytes) -> File:
    clear = File.nested(file.label, io.BytesIO(data), "", file.collector)
    clear.media_type = file.media_type = media_type(Content(Resource(file.name), data=data))
    clear.metadata = file.metadata
    return clear
