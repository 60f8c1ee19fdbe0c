"""Instruction codes of the tape. The code of an operator is its name in capitals."""

LANES = 128  # points or boxes that pass through the tape together

INPUT = 0
OUTPUT = 1
CONST = 2
ADD = 3
SUB = 4
MUL = 5
DIV = 6
NEG = 7
ABS = 8
SQUARE = 9
SQRT = 10
MIN = 11
MAX = 12
LT = 13
LE = 14
EQ = 15
WHERE = 16
FLOOR = 17
EXP = 18
LOG = 19
POW = 20
SIN = 21
COS = 22
TANH = 23
SIGMOID = 24
BELL = 25
SOFTPLUS = 26
NORMAL_CDF = 27
LOOKUP = 28
HULL = 29
WIDTH = 30
LOCATE = 31
RANGE = 32
INTERPOLATE = 33
