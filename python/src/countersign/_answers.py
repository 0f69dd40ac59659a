"""Recognises the answers that a caller acts on.

A proxy or a captive portal can say 200 to anything, and that must not pass for permission. Fields that a newer service
adds are let through.
"""

from typing import Any


def has(value: Any, **fields: type) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(name), kind) for name, kind in fields.items())


def _has_id(value: Any, prefix: str, field: str = "id") -> bool:
    return has(value, **{field: str}) and value[field].startswith(f"{prefix}_")


def is_problem(value: Any) -> bool:
    return has(value, code=str, detail=str, status=int)


def is_session(value: Any) -> bool:
    return has(value, id=str, status=str, subject=dict, expires_at=str)


def is_challenge(value: Any) -> bool:
    return _has_id(value, "chl") and has(value, status=str, responses=list)


def has_reasons(value: Any) -> bool:
    return has(value, outcome=str, reasons=list) and all(has(each, code=str, message=str) for each in value["reasons"])


def _is_receipt(value: Any) -> bool:
    return (
        _has_id(value, "rcp")
        and _has_id(value, "aut", "authorization_id")
        and has(value, consumed_at=str, capabilities=list, audit=dict)
    )


def is_decision(value: Any, consuming: bool) -> bool:
    """Whether this is a decision that holds what its outcome promises: an allow of a consuming call holds a receipt."""
    if not _has_id(value, "dec", "decision_id") or not has_reasons(value):
        return False
    if value["outcome"] == "allow":
        return _is_receipt(value.get("receipt")) if consuming else _has_id(value.get("authorization"), "aut")
    if value["outcome"] == "confirm":
        return _has_id(value.get("challenge"), "chl") and has(value["challenge"], url=str, expires_at=str)
    return bool(value["outcome"] == "deny")
