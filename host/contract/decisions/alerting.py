"""When an alert is raised, and when it is over. One incident is one message, and one all-clear."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

from host.contract.alerts import CERTIFICATE_WARNING_DAYS, Incident, Message
from host.contract.state import changes
from host.contract.vitals import Vitals

MINUTE = 60
LOOP_CRASHES, LOOP_SECONDS = 3, 30 * MINUTE
JUST_NOW = 2 * MINUTE
PATIENCE = 5 * MINUTE  # for what a restart or a deploy is likely to mend
DISK_LOW, DISK_FINE = 0.05, 0.07
HOT_CELSIUS, COOL_CELSIUS = 90, 80
BUSY_PERCENT, STUCK_MEGAHERTZ = 90, 1000


@dataclass(frozen=True)
class Trouble:
    title: str
    body: str
    after: float = 0  # seconds for which it must last before it is told
    over_after: float = 0  # seconds of calm before the all-clear
    subject: str = ""


@dataclass(frozen=True)
class Calm:
    title: str


Sign = Trouble | Calm | None  # None: the readings cannot tell


def advance(
    incidents: Mapping[str, Incident], vitals: Vitals, host: str, certificates: Mapping[str, str]
) -> tuple[dict[str, Incident], list[Message]]:
    """The incidents after these readings, and the messages to send."""
    return _follow(incidents, _signs(vitals, host, certificates), vitals.now, host)


def without_readings(
    incidents: Mapping[str, Incident], cause: str, now: datetime, host: str
) -> tuple[dict[str, Incident], list[Message]]:
    """The same, for a host that could not take them."""
    trouble = Trouble("the host cannot read its own state", f"{cause}\nRun `sparkwright status`.", after=MINUTE)
    return _follow(incidents, dict.fromkeys(incidents) | {"readings": trouble}, now, host)


def people_get_answers(vitals: Vitals, certificates: Mapping[str, str]) -> bool:
    has_expired = any(_seconds_since(end, vitals.now) > 0 for end in certificates.values())
    is_shut_out = vitals.status.https_problem or vitals.status.door_problem or has_expired
    return vitals.status.healthy and not (is_shut_out or _is_silent(vitals))


def all_servers_answer(vitals: Vitals, certificates: Mapping[str, str]) -> bool:
    """For the heartbeat. A further server counts once it has served, and while nobody has stopped it."""
    further = [each for each in vitals.further.values() if each.status.good_releases and not each.status.stopped]
    return all(people_get_answers(each, certificates) for each in [vitals, *further])


def clock_is_stuck(megahertz: float, limit: int | None) -> bool:
    """Of a GPU under load. One that runs at about the limit which its owner has set is not."""
    return megahertz < STUCK_MEGAHERTZ and not (limit and megahertz >= 0.9 * limit)


def _follow(
    incidents: Mapping[str, Incident], signs: Mapping[str, Sign], now: datetime, host: str
) -> tuple[dict[str, Incident], list[Message]]:
    still_open, messages = {}, []
    for kind, sign in signs.items():
        incident, message = _step(incidents.get(kind), sign, now)
        if incident:
            still_open[kind] = incident
        if message:
            body = f"{message.body}\nAt {now:%Y-%m-%d %H:%M} UTC."  # it may be delivered much later
            messages.append(replace(message, title=f"{host}: {message.title}", body=body))
    return still_open, messages


def _step(incident: Incident | None, sign: Sign, now: datetime) -> tuple[Incident | None, Message | None]:
    if isinstance(sign, Trouble):
        if incident is None or incident.subject != sign.subject:
            incident = Incident(now.isoformat(timespec="seconds"), sign.subject)
        if incident.told or _seconds_since(incident.since, now) < sign.after:
            return replace(incident, calm_since=None), None
        return replace(incident, told=sign.title, over_after=sign.over_after), Message(sign.title, sign.body, "failure")
    if incident is None or not incident.told:
        return None, None
    if sign is None:
        return replace(incident, calm_since=None), None
    calm_since = incident.calm_since or now.isoformat(timespec="seconds")
    if abs(_seconds_since(calm_since, now)) < incident.over_after:  # a clock that is set back must not hold it open
        return replace(incident, calm_since=calm_since), None
    return None, Message(f"all clear, {sign.title}", f'This ends "{incident.told}", of {incident.since}.', "success")


def _signs(vitals: Vitals, host: str, certificates: Mapping[str, str]) -> dict[str, Sign]:
    signs = _of_a_server(vitals) | {
        "readings": Calm("the host can read its state again"),
        "keys": _keys(vitals),
        "https": _https(vitals),
        "disk": _disk(vitals),
        "heat": _heat(vitals),
        "clock": _clock(vitals),
        **{f"certificate of {of}": _certificate(of, end, vitals.now, of == host) for of, end in certificates.items()},
    }
    for name, its_vitals in vitals.further.items():
        for kind, sign in _of_a_server(its_vitals).items():
            if kind != "driver":  # the main server's message tells of an update
                signs[f"{kind} of {name}"] = sign and replace(sign, title=f"{name}: {sign.title}")
    return signs


def _of_a_server(vitals: Vitals) -> dict[str, Sign]:
    return {
        "outage": _outage(vitals),
        "rollback": _rollback(vitals),
        "fallback": _fallback(vitals),
        "verification": _verification(vitals),
        "driver": _driver(vitals),
        "unverified": _unverified(vitals),
        "door": _door(vitals),
    }


def _is_silent(vitals: Vitals) -> bool:
    """No start, restart or activation resets this clock. The last minute is for the reading and the message."""
    return vitals.status.node != "worker" and vitals.silent_seconds >= vitals.start_timeout + PATIENCE - MINUTE


def _outage(vitals: Vitals) -> Sign:
    """The memory guard, a crash loop and a long silence are one incident, since each leads to the next."""
    status, now = vitals.status, vitals.now
    if status.stopped:
        return Calm(f"{status.stopped.by} has stopped the server")
    if not (status.good_releases or status.starts_at_boot):
        return None  # it has never served
    cause = f"{status.down_because or 'The engine runs.'}\nRun `sparkwright status` and `sparkwright logs`."
    if _is_silent(vitals):
        body = f"It has generated nothing for {vitals.silent_seconds // MINUTE:.0f} minutes. {cause}"
        return Trouble("the server gives no answers", body, over_after=MINUTE)
    if status.activating or status.updating:
        return None
    if status.healthy:
        return None if vitals.starting else Calm("the server answers again")
    for event in status.events:
        if event.kind == "out of memory" and 0 <= _seconds_since(event.at, now) < JUST_NOW:
            remedy = "It starts again once it fits. Run `sparkwright doctor`, and stop what else takes the memory."
            return Trouble("the memory guard killed the engine", f"{event.text}\n{remedy}", over_after=PATIENCE)
    if status.node == "worker":
        return None  # its head sends the alert
    ages = [age for crash in status.crashes if 0 <= (age := _seconds_since(crash.at, now)) < LOOP_SECONDS]
    if len(ages) >= LOOP_CRASHES and ages[-1] < JUST_NOW:
        # A slow loop answers for minutes between its crashes, and is not over then.
        steady = 2 * max(earlier - later for earlier, later in pairwise(ages[-LOOP_CRASHES:]))
        body = f"It has crashed {len(ages)} times in {LOOP_SECONDS // MINUTE} minutes. {cause}"
        return Trouble("the engine keeps crashing", body, over_after=min(max(steady, 30), LOOP_SECONDS))
    if vitals.starting:
        return None  # until it has taken longer than a start may
    return Trouble("the server is down", cause, after=PATIENCE, over_after=MINUTE)


def _rollback(vitals: Vitals) -> Sign:
    wanted = [each for each in vitals.status.activations if not each.cancelled_by]
    ended = [each for each in wanted if each.outcome in ("confirmed", "reverted", "interrupted")]
    if not ended:
        return None
    if (last := ended[-1]).outcome == "confirmed":
        return Calm(f"release {last.release} has passed its checks")
    if _seconds_since(last.interrupted_at or last.at, vitals.now) > timedelta(days=1).total_seconds():
        return None  # from before alerts were turned on
    cause = "\n".join(last.failure.splitlines()[:3])
    body = f"{last.by} activated {last.release}. {cause}\nRun `sparkwright status`, mend the cause, and deploy again."
    return Trouble("a release was rolled back", body, subject=last.at)


def _fallback(vitals: Vitals) -> Sign:
    status = vitals.status
    if status.fallback_because:
        return Trouble("an earlier release has started", status.fallback_because)
    return Calm("the last good release serves") if status.healthy and not status.activating else None


def _verification(vitals: Vitals) -> Sign:
    if not vitals.failing_checks:
        return Calm("the verification passes again")
    if vitals.failing_checks == ["speed"]:
        remedy = "Run `sparkwright doctor` and `sparkwright verify`. If it is meant to be slower, add --new-baseline."
        return Trouble("the server is slower than it was", f"The check speed failed. {remedy}")
    body = f"These checks failed: {', '.join(vitals.failing_checks)}. Run `sparkwright verify` to see why."
    return Trouble("the verification failed", body)


def _updates(vitals: Vitals) -> list[str]:
    verdict = vitals.status.verdict
    return changes(verdict.machine, vitals.machine, "{} changed from {} to {}.") if verdict else []


def _driver(vitals: Vitals) -> Sign:
    if updates := _updates(vitals):
        remedy = "The host runs its gate by itself. Run `sparkwright doctor` and `sparkwright verify` to see more."
        return Trouble("the driver or the system changed", f"{' '.join(updates)} {remedy}")
    return Calm("the server is verified on the new system") if vitals.status.verified else None


def _unverified(vitals: Vitals) -> Sign:
    status = vitals.status
    if status.verified:
        return Calm("the server is verified again")
    if not status.healthy or status.activating or vitals.failing_checks or _updates(vitals):
        return None  # another alert covers that
    reason = str(status.unverified_because).partition("\n")[0].rstrip(".")
    return Trouble("the server is unverified", f"The cause: {reason}. Run `sparkwright deploy`.", after=PATIENCE)


def _keys(vitals: Vitals) -> Sign:
    if vitals.status.activating:
        return None
    if not vitals.status.refuses_named_keys:
        return Calm("named keys work again")
    body = f"Release {vitals.status.release} is from an older kit, which knows none. Run `sparkwright deploy`."
    return Trouble("named keys are refused", body, after=MINUTE)


def _https(vitals: Vitals) -> Sign:
    if problem := vitals.status.https_problem:
        return Trouble("HTTPS does not work", f"{problem} Run `sparkwright deploy`.", after=MINUTE)
    return Calm("HTTPS works again") if vitals.status.healthy else None


def _door(vitals: Vitals) -> Sign:
    if problem := vitals.status.door_problem:
        return Trouble("people cannot reach the server", problem, after=MINUTE)
    return Calm("people reach the server again") if vitals.status.door == "open" else None


def _disk(vitals: Vitals) -> Sign:
    if vitals.free_disk < DISK_LOW:
        remedy = "Run `sparkwright disk`, or `sudo du -xh -d 3 / | sort -h | tail` on the host, and free some space."
        return Trouble("the disk is nearly full", f"{vitals.free_disk:.1%} of it is free. {remedy}")
    return Calm("the disk has room again") if vitals.free_disk > DISK_FINE else None


def _heat(vitals: Vitals) -> Sign:
    if vitals.gpu is None or (celsius := vitals.gpu.celsius) is None:
        return None
    if celsius >= HOT_CELSIUS:
        body = f"It is at {celsius:.0f} °C. Clear the box's vents, or run `sparkwright stop` to let it cool."
        return Trouble("the GPU is too hot", body, after=MINUTE, over_after=PATIENCE)
    return Calm("the GPU has cooled") if celsius < COOL_CELSIUS else None


def _clock(vitals: Vitals) -> Sign:
    """Only load says anything, since an idle GPU has a low clock."""
    gpu = vitals.gpu
    if gpu is None or gpu.megahertz is None or (gpu.percent_busy or 0) < BUSY_PERCENT:
        return None
    if not clock_is_stuck(gpu.megahertz, vitals.clock_limit):
        return Calm("the GPU's clock is back")
    remedy = "Run `sudo poweroff` on the host, unplug its power supply, and start it again."
    return Trouble("the GPU is stuck at a low clock", f"It runs at {gpu.megahertz:.0f} MHz under load. {remedy}", 20)


def _certificate(host: str, end: str, now: datetime, is_own: bool) -> Sign:
    if datetime.fromisoformat(end) - now > timedelta(days=CERTIFICATE_WARNING_DAYS):
        return Calm(f"the certificate of {host} is renewed")
    body = f"It is valid until {end}. Renew the file in spark_tls_certificate, and run `sparkwright deploy`."
    if _seconds_since(end, now) > 0 and not is_own:  # for its own, "HTTPS does not work" tells
        return Trouble(f"the certificate of {host} has expired", body, subject=end)
    return Trouble(f"the certificate of {host} is near its end", body)


def _seconds_since(then: str, now: datetime) -> float:
    return (now - datetime.fromisoformat(then)).total_seconds()
