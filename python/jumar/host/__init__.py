"""TileLang's host side: compiling a traced function, and calling the result on torch tensors."""
