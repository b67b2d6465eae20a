"""The item that ties the content of a batch of anonymous ballots to the name that it first came under."""

from ballotbox.records import keys
from ballotbox.records.keys import Key
from ballotbox.secret import Keyring
from ballotbox.store import Store


def _item(keyring: Keyring, content: str) -> Key:
    return keys.key(keys.BATCHES, keyring.batch_tag(content))


async def claim_content(store: Store, keyring: Keyring, name: str, content: str) -> str:
    """The name that stands. Of two imports that come at once, only one gets its own back."""
    return await store.swap(_item(keyring, content), None, name) or name


async def name_of_content(store: Store, keyring: Keyring, content: str) -> str | None:
    return await store.get_one(_item(keyring, content))
