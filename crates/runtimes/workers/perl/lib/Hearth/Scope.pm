package App::Fission::Perl;

# The package that Fission's server compiles a function in, which is why it has Dancer2's keywords.

use Dancer2;

sub Hearth::Scope::evaluate {    ## no critic (ProhibitQualifiedSubDeclarations): the package's names are the function's
    my ($file) = @_;
    return scalar do $file;
}

1;
