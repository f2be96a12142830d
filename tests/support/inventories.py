"""Writes inventories for tests."""

VAULT_PASSWORD = "open-sesame"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def encrypted(text):
    from ansible.parsing.vault import VaultLib, VaultSecret

    return VaultLib().encrypt(text, VaultSecret(VAULT_PASSWORD.encode())).decode()
