"""A graph as a tape of instructions, and the interpreter that encloses it over boxes."""

from certify.core.tape.cache import compiled
from certify.core.tape.entrywise import calculate
from certify.core.tape.program import OPERATIONS_AT_ONCE, Program, Selection, hoist, joined
from certify.core.tape.tables import MOST_AXES
