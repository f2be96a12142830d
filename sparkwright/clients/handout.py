"""What a colleague gets with a new key: the address on the network, and the client setups. It needs no SSH."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from host.contract.replies import Admission
from host.contract.roster import shown
from sparkwright.clients import setups
from sparkwright.inventory import addresses
from sparkwright.inventory.target import Target
from sparkwright.remote import status_text

MODEST_CONTEXT = 32768  # where neither the inventory nor a running server says
PRIVATE_CA = """\
# If a client says that it does not trust the certificate, ask for the file of the lab's authority, and set:
# export SSL_CERT_FILE=/path/to/ca.pem NODE_EXTRA_CA_CERTS=/path/to/ca.pem"""
ONLY_ON_THE_SPARK = """\
# The address below works only on the Spark itself.
# Ask the owner for the server's address on the network, and put it in place of {address}. The key stays the same."""
ON_LOOPBACK = """\
The hand-out says {address}, which is of no use on another machine. {remedy}
`sparkwright status` then shows the address to pass on. The key stays valid."""
NOT_SHARED = "Set spark_tls_certificate, or spark_bind: 0.0.0.0, and deploy."
NOT_KNOWN = "Set spark_address to the name by which others reach the Spark, which a certificate must hold too."
IN_CLEAR = "The key and all prompts will cross the network in clear. spark_tls_certificate turns HTTPS on."


@dataclass(frozen=True)
class Handout:
    fields: dict[str, str | None]
    text: str  # it can be run, or pasted into a shell
    warnings: list[str]  # for the owner


def make(
    name: str, key: str, targets: list[Target], admissions: Mapping[str, Admission], expires: str | None = None
) -> Handout:
    """What the hosts report wins over the inventory, which may not be deployed yet."""
    servers = sorted((each for each in targets if each.answers), key=lambda each: each.name not in admissions)
    routers = [
        url for each in targets if each.backends and (url := addresses.from_inventory(each, each.settings.router_port))
    ]
    urls = routers or [url for each in servers if (url := _url(each, admissions.get(each.name)))]
    urls.sort(key=lambda url: addresses.is_loopback(str(urlsplit(url).hostname)))
    settings, said = servers[0].settings, admissions.get(servers[0].name)
    base_url = f"{urls[0] if urls else addresses.local_url(settings)}/v1"
    model = (said and said.status.model) or settings.served_model_name
    context = (said and said.context_length) or settings.max_model_len or MODEST_CONTEXT
    offered = setups.offers(said.status.of_each) if said else []
    offered = offered or [
        setups.Offer(server, its.served_model_name, its.task) for server, its in servers[0].servers.items()
    ]

    head = [f"# The key of {name}. Keep it to yourself: all that it does is counted under your name."]
    head += [f"# It works until {shown(expires)}."] if expires else []
    head += [f"# It also works at {url}/v1" for url in urls[1:]]
    head += [PRIVATE_CA] if base_url.startswith("https:") else []
    warnings = [IN_CLEAR] if urls and base_url.startswith("http:") else []
    if addresses.is_loopback(address := str(urlsplit(base_url).hostname)):
        head.append(ONLY_ON_THE_SPARK.format(address=address))
        warnings.append(ON_LOOPBACK.format(address=address, remedy=NOT_KNOWN if urls else NOT_SHARED))
    warnings += [f"{host}: {line}" for host, each in admissions.items() for line in status_text.shut_out(each.status)]
    return Handout(
        {"name": name, "api_key": key, "base_url": base_url, "model": model, "expires": expires},
        "\n".join([*head, "", setups.instructions(base_url, key, model, context, offered)]),
        warnings,
    )


def _url(server: Target, said: Admission | None) -> str | None:
    if said and said.status.release:
        return addresses.completed(said.status, server).network_url
    settings = server.settings
    return addresses.from_inventory(server, settings.tls_port if settings.tls_certificate else settings.port)
