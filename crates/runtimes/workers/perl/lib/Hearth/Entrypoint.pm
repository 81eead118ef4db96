package Hearth::Entrypoint;

# Finds the file that evaluates to the function.

use v5.26;
use warnings;
use experimental qw(signatures);

# The project's folder: the code's, or the one that an archive has around everything.
sub root_of ($code) {
    my ( $only, @others ) = -d $code ? _names_in($code) : ();
    return defined $only && !@others && -d "$code/$only" ? "$code/$only" : $code;
}

sub find ( $code, $entrypoint ) {
    return $code if !-d $code;
    my $root = root_of($code);
    return length $entrypoint ? _named( $entrypoint, $code, $root ) : _obvious($root);
}

sub _named ( $entrypoint, @folders ) {
    die "the entrypoint $entrypoint is outside the code\n" if grep { $_ eq '..' } split m{/}, $entrypoint;
    my ($file) = grep { -f } map { ( $_, "$_.pl", "$_.pm" ) } map { "$_/$entrypoint" } @folders;
    return $file // die "the code has no file $entrypoint; the entrypoint is a file's path\n";
}

sub _obvious ($root) {
    my @files   = grep { !/\A[.]/ && -f "$root/$_" } _names_in($root);
    my @sources = grep { /[.]p[lm]\z/ } @files;
    for my $candidates ( \@sources, \@files ) {
        return "$root/$candidates->[0]" if @{$candidates} == 1;
    }
    die 'give the function\'s file as the entrypoint' . ( @sources ? ': one of ' . join ', ', @sources : q{} ) . "\n";
}

sub _names_in ($path) {
    opendir my $folder, $path or die "$path cannot be read: $!\n";
    my @names = sort grep { !/\A[.][.]?\z/ } readdir $folder;
    return @names;
}

1;
