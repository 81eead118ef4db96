# Prints Carton's cpanfile.snapshot as a CPAN index, which holds cpanm to its versions.

use v5.26;
use warnings;

say "File: 02packages.details.txt\n";

my ( $archive, $section );
while ( my $line = <<>> ) {
    if ( my ( $key, $value ) = $line =~ /\A[ ]{4}(\w+):\s*(\S*)/ ) {
        $section = $key;
        $archive = $value if $key eq 'pathname';
    }
    elsif ( my ( $module, $version ) = $line =~ /\A[ ]{6}(\S+)[ ]+(\S+)/ ) {
        say "$module $version $archive" if $section eq 'provides';
    }
}
