"""Register allocation for one block in a given order."""

from collections.abc import Sequence

from forge25519.gen.backend.homes import Layout
from forge25519.gen.backend.lifetimes import Lifetimes
from forge25519.gen.backend.storage import Storage
from forge25519.gen.ir import Bank, Block, Instr, Operand, Value
from forge25519.gen.isa import Isa
from forge25519.gen.listing import Location, Op, Section


def allocate(block: Block, instrs: Sequence[Instr], layout: Layout, isa: Isa) -> Section:
    """Give every operand a location, adding the moves, spills and reloads that this takes."""
    boundary = layout.boundaries[block]
    body = instrs[:-1] if block.branch else instrs
    storage = Storage(isa, layout, boundary, Lifetimes(body, boundary))
    for storage.position, instr in enumerate(body):
        _allocate_instr(instr, storage)
        _store_what_is_ready(storage)

    storage.position = len(body)
    _store_the_rest(storage)
    for value, home in boundary.exit:
        if isinstance(home, str):
            storage.place(value, home)
    if branch := block.branch:  # the moves above leave flags alone
        flags = tuple(str(operand.fixed) for operand in branch.form.ins)
        storage.ops.append(Op(branch.form, (), flags, branch.note, branch))
    return Section(block, boundary.entry, tuple(storage.ops), storage.frame)


def _allocate_instr(instr: Instr, storage: Storage) -> None:
    form = instr.form
    storage.note = instr.note
    values = _best_operand_order(instr, storage)
    operands = list(zip(values, form.ins, strict=True))

    for value, operand in operands:
        if operand.fixed and operand.bank is not Bank.FLAG:
            storage.place(value, operand.fixed)
    storage.locked.update(r for value in values for r in storage.registers[value][:1])
    ins = [_locate(value, operand, storage) for value, operand in operands[form.tied :]]
    stored = [storage.memory(value) if value.address else None for value in instr.outs]
    if form.tied:
        ins.insert(0, _expendable_copy(values[0], instr, storage))

    # From here on the operands count as read, so a result may take a dying one's register.
    storage.lifetimes.pass_by(instr)
    dying = [value for value in dict.fromkeys(instr.reads()) if not storage.is_live(value)]
    for operand in form.outs:
        if operand.fixed in storage.holder and storage.holder[operand.fixed] not in dying:
            storage.vacate(operand.fixed)
    for register in [register for value in dying for register in storage.registers[value]]:
        storage.drop(register)
    storage.locked = {operand.fixed for operand in form.outs if operand.fixed}

    outs: list[Location] = []
    for value, operand, memory in zip(instr.outs, form.outs, stored, strict=True):
        if memory or operand.bank is Bank.FLAG:
            outs.append(memory or str(operand.fixed))
            continue
        register = str(ins[0]) if form.tied and not outs else operand.fixed or storage.take_register(value)
        storage.hold(register, value)
        storage.locked.add(register)
        outs.append(register)
    storage.ops.append(Op(form, tuple(outs), tuple(ins), instr.note, instr))
    storage.locked.clear()
    for value in (*dying, *instr.outs):
        storage.release_if_dead(value)


def _is_immediate(value: Value, operand: Operand) -> bool:
    return value.constant is not None and operand.immediate is not None and operand.immediate(value.constant)


def _dies_at(instr: Instr, value: Value, storage: Storage) -> bool:
    uses = storage.lifetimes.uses[value]
    return uses[0] == storage.position and value not in storage.owed.values()


def _best_operand_order(instr: Instr, storage: Storage) -> tuple[Value, ...]:
    """Swap commuting operands if that saves a move."""
    if not instr.form.commutes:
        return instr.ins
    first, second = instr.form.commutes
    swapped = list(instr.ins)
    swapped[first], swapped[second] = swapped[second], swapped[first]

    def moves(value: Value, place: int) -> float:
        operand, registers = instr.form.ins[place], storage.registers[value]
        if operand.fixed:
            return operand.fixed not in registers
        if instr.form.tied and place == 0:
            if not registers or not _dies_at(instr, value, storage):
                return 1
            if registers[0] == storage.lifetimes.wish.get(instr.outs[0]):
                return -0.5
            return 0 if storage.suits(registers[0], instr.outs[0]) else 0.5
        return not (
            registers or _is_immediate(value, operand) or (operand.memory and storage.in_memory(value))
        )

    return min(
        instr.ins, tuple(swapped), key=lambda ins: moves(ins[first], first) + moves(ins[second], second)
    )


def _locate(value: Value, operand: Operand, storage: Storage) -> Location:
    if operand.fixed:
        return operand.fixed
    if value.constant is not None and _is_immediate(value, operand):
        return value.constant
    if operand.memory and not operand.register and not storage.in_memory(value):
        storage.register(value)
        storage.store(value, storage.new_slot(value.bank))
    if operand.memory and storage.in_memory(value) and not (operand.register and storage.registers[value]):
        return storage.memory(value)
    return storage.register(value)


def _expendable_copy(value: Value, instr: Instr, storage: Storage) -> str:
    """A register with the tied operand, which the instruction may overwrite."""
    result, registers = instr.outs[0], storage.registers[value]
    if registers and (len(registers) > 1 or _dies_at(instr, value, storage)):
        register = max(registers, key=lambda r: storage.suits(r, result))
    elif registers and storage.is_recoverable(value) and not storage.free_register(result):
        register = registers[0]
    else:
        register = storage.fresh_copy(value, result)
    storage.locked.add(register)
    return register


def _store_what_is_ready(storage: Storage) -> None:
    """Send values to their home slots as soon as those are empty, which frees registers early."""
    for slot, value in list(storage.owed.items()):
        if storage.registers[value] and slot not in storage.tenant:
            storage.store(value, slot)
            del storage.owed[slot]
            storage.release_if_dead(value)


def _store_the_rest(storage: Storage) -> None:
    for slot, value in list(storage.owed.items()):
        if tenant := storage.tenant.get(slot):  # still needed elsewhere, so it moves out first
            storage.register(tenant)
            del storage.slot[tenant], storage.tenant[slot]
        storage.register(value)
        storage.store(value, slot)
        del storage.owed[slot]
        storage.locked.clear()
        storage.release_if_dead(value)
