"""Copying a policy from one store to another, record for record."""

from unswayed.core.errors import InputError
from unswayed.online.durable import records
from unswayed.online.durable.store import Store


def copy(source: Store, target: Store) -> None:
    """In one turn of the target, which so ends with all or nothing."""

    def fill() -> None:
        if target.head().last:
            raise InputError(f"there is already a policy in {target.name}")
        head, snapshot, reached = source.head(), source.snapshot(), 0
        while reached < head.last and (page := source.since(reached)):
            for record in page:
                if record.number > max(reached, head.pruned) + 1:
                    raise records.damaged(source.name, max(reached, head.pruned) + 1)
                records.body_of(record, source.name)
                target.append(record)
                reached = record.number
        if source.head() != head:
            raise InputError(
                f"{source.name} is still being written to, and the copy would lack that; "
                "close its other handles first"
            )
        if snapshot is None or max(reached, head.pruned) < head.last:
            raise records.damaged(source.name, reached + 1)
        records.body_of(snapshot, source.name)
        target.put_snapshot(snapshot)
        target.put_head(head)

    target.turn(fill)
