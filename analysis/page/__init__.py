"""How findings are shown: sentences, tables, figures and the page's templates."""
