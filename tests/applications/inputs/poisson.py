"""Solves Poisson's equation on a square with PETSc's multigrid, for a solution that is known."""

from petsc4py import PETSc

SIDE = 400

matrix = PETSc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=(5, 5))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, SIDE)
    around = [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]
    neighbours = [j * SIDE + i for j, i in around if 0 <= i < SIDE and 0 <= j < SIDE]
    matrix.setValues(row, [row, *neighbours], [4.0] + [-1.0] * len(neighbours))
matrix.assemble()

solution, right_side = matrix.createVecs()
known = solution.duplicate()
known.set(1.0)
matrix.mult(known, right_side)

solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("gamg")
solver.setTolerances(rtol=1e-11)
solver.solve(right_side, solution)

error = (solution - known).norm(PETSc.NormType.INFINITY)
assert error < 1e-6, error
PETSc.Sys.Print(f"solved on {PETSc.COMM_WORLD.size} ranks")
