"""The error responses of the stand-in for Azure Resource Manager."""


class ArmError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.body = {"error": {"code": code, "message": message}}


def invalid_content(reason: str) -> ArmError:
    return ArmError(400, "InvalidRequestContent", f"The request content was invalid: {reason}.")
