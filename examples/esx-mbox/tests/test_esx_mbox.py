from esx.testing import Conformance


class TestMbox(Conformance):
    connector = "mbox"

    def setup_method(self):
        super().setup_method()
        self.messages = {}

    def put(self, key, text):
        self.messages[key] = f"From ada\nMessage-ID: <{key}>\nSubject: {key}\n\n{text}\n\n"
        self.save()

    def remove(self, key):
        del self.messages[key]
        self.save()

    def save(self):
        (self.folder / "inbox.mbox").write_text("".join(self.messages.values()))
