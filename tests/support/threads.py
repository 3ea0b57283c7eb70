from concurrent.futures import ThreadPoolExecutor


def in_a_thread(function, *arguments):
    """For work with an event loop: the browser tests leave theirs running in the main thread."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(function, *arguments).result()
