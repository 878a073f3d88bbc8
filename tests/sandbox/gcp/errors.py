"""Google's API errors, in their two formats: as an HTTP response, and inside an Operation."""

from typing import Any

OPERATION_CODES = {"notFound": "RESOURCE_NOT_FOUND", "conditionNotMet": "CONDITION_NOT_MET"}


class ApiError(Exception):
    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason

    def as_answer(self) -> dict[str, Any]:
        detail = {"message": str(self), "domain": "global", "reason": self.reason}
        return {"error": {"code": self.status, "message": str(self), "errors": [detail]}}

    def as_outcome(self) -> dict[str, Any]:
        code = OPERATION_CODES.get(self.reason, "INVALID_USAGE")
        return {
            "error": {"errors": [{"code": code, "message": str(self)}]},
            "httpErrorStatusCode": self.status,
        }


def invalid(field: str, value: object, why: str) -> ApiError:
    return ApiError(400, "invalid", f"Invalid value for field '{field}': '{value}'. {why}")


def not_found(path: str) -> ApiError:
    return ApiError(404, "notFound", f"The resource '{path}' was not found")
