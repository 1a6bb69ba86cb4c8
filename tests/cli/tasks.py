import asyncio

import coord


@coord.task(name="add")
def add(a, b):
    return a + b


@coord.task(name="fail")
def fail():
    raise RuntimeError("out of \x1b[31mink")


@coord.task(name="hang")
async def hang():
    await asyncio.sleep(300)


@coord.task(name="keyed", lock="{key}")
async def keyed(key):
    await asyncio.sleep(300)


@coord.task(name="pair", lock=["{a}", "{b}"])
async def pair(a, b):
    await asyncio.sleep(300)


@coord.task(name="heavy", needs=[coord.Semaphore("pool", limit=5, weight=3)])
def heavy():
    pass


@coord.task(name="yearly", cron="0 0 1 1 *", tz="Europe/Paris")
def yearly():
    pass


@coord.task(name="rated", needs=[coord.Rate("api", 5, per=600, weight=3)])
def rated():
    pass


@coord.task(name="part", lock="part:{number}")
def part(number):
    pass


@coord.task(name="fan_out", lock="import")
def fan_out(count):
    return coord.Group(map(part.call, range(count)), then=add.call(1, 2).options(queue="joins"))
