def recipes() -> None:
    raise NotImplementedError
