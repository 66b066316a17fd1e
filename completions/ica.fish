# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_ica_global_optspecs
    string join \n q/quiet threads= h/help V/version
end

function __fish_ica_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_ica_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_ica_using_subcommand
    set -l cmd (__fish_ica_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c ica -n "__fish_ica_needs_command" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_needs_command" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c ica -n "__fish_ica_needs_command" -s V -l version -d 'Print version'
complete -c ica -n "__fish_ica_needs_command" -f -a "separate" -d 'Fit a model, and write the sources'
complete -c ica -n "__fish_ica_needs_command" -f -a "fit" -d 'Fit a model, and write only that'
complete -c ica -n "__fish_ica_needs_command" -f -a "transform" -d 'Apply a saved model, in constant memory'
complete -c ica -n "__fish_ica_needs_command" -f -a "clean" -d 'Take artefacts or chosen sources out of a recording, and keep everything else'
complete -c ica -n "__fish_ica_needs_command" -f -a "inspect" -d 'Show what a recording or a model holds, and how it will be read'
complete -c ica -n "__fish_ica_needs_command" -f -a "entropy" -d 'Measure the entropy of each channel, or of a stated density'
complete -c ica -n "__fish_ica_needs_command" -f -a "landscape" -d 'Scan the entropy of sin θ · first + cos θ · second, and find its minima'
complete -c ica -n "__fish_ica_needs_command" -f -a "export" -d 'Write a linear model as a C header for firmware, or as a decomposition for MNE'
complete -c ica -n "__fish_ica_using_subcommand separate" -s m -l model -d 'A model for --live to start from' -r -F
complete -c ica -n "__fish_ica_using_subcommand separate" -s o -l output -d 'A folder, or a .wav .flac .csv .tsv .npy .edf .bdf .vhdr .set or .fif file [default: standard output]' -r -F
complete -c ica -n "__fish_ica_using_subcommand separate" -l format -d 'Format for a folder or standard output [default: the input\'s]' -r -f -a "vhdr\t''
set\t''
fif\t''
wav\t''
raw\t''
flac\t''
csv\t''
tsv\t''
npy\t''
edf\t''
bdf\t''"
complete -c ica -n "__fish_ica_using_subcommand separate" -l bits -d 'Write audio as 16-bit or 24-bit integers [default: 32-bit floats, or 24 bits in FLAC]' -r -f -a "16\t''
24\t''
32\t''"
complete -c ica -n "__fish_ica_using_subcommand separate" -l report -d 'Also write a page that shows each source' -r -F
complete -c ica -n "__fish_ica_using_subcommand separate" -l channels -d 'Channels to use, by name, glob, number or range: Fp1,Fp2 or \'EXG*\' or 2-9, or all but \'!ECG\'' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l montage -d 'Electrode positions: a .locs, .sfp or .elc file, or BIDS electrodes.tsv' -r -F
complete -c ica -n "__fish_ica_using_subcommand separate" -l rate -d 'Sample rate, where the file has none' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l decimal -d 'The decimal mark of a table, where its numbers leave a doubt' -r -f -a "point\t''
comma\t''"
complete -c ica -n "__fish_ica_using_subcommand separate" -l raw -d 'Read audio that has no header, such as s16le:4' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l max-memory -d 'Memory to keep under, such as 64M or 4G' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l method -d 'How to separate' -r -f -a "auto\t'Choose from the recording'
entropy\t'Each source\'s own spectrum and density: the most accurate for instantaneous mixing'
fastica\t'A fixed contrast, and the fastest'
infomax\t'Extended Infomax, as in EEGLAB and Picard'
jade\t'Fourth-order cumulants, up to 64 sources'
sobi\t'Lagged covariances: parts Gaussian sources whose spectra differ'
room\t'Microphones in a room: sound with delays and echoes'
noisy\t'Noise of its own level on each channel'
sparse\t'More sources than channels, seldom active together'
cluster-mlp\t'Sparse sources behind distorting sensors, by clustering and perceptrons'"
complete -c ica -n "__fish_ica_using_subcommand separate" -s n -l sources -d 'Sources to find: a count, or `auto` to estimate it' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l track -d 'Follow sources that move' -r -f -a "auto\t'If one model clearly does not hold throughout'
on\t'Even on slight evidence'
off\t'Fit one model'"
complete -c ica -n "__fish_ica_using_subcommand separate" -l approach -d 'Find all sources together, or each among what the earlier ones leave' -r -f -a "symmetric\t'All sources are treated alike'
deflation\t'Each source is sought among what the earlier ones leave (Gram-Schmidt). All rows advance in the same pass, which ends where taking them one at a time would'"
complete -c ica -n "__fish_ica_using_subcommand separate" -l nonlinearity -d 'FastICA\'s contrast, also where it gives entropy or infomax their start' -r -f -a "tanh\t'`tanh y`: a good choice for most sources'
exp\t'`y exp(−y²/2)`: the best for heavy tails'
cube\t'`y³`: the best for light tails, and the most upset by outliers'"
complete -c ica -n "__fish_ica_using_subcommand separate" -l highpass -d 'Fit on a high-passed copy; 0 for never [default: 1 if the channels drift]' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l skip -d 'Spans in seconds that steer no fit, such as 10-25,300-' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l scale -d 'The level of the sources' -r -f -a "natural\t'As in the channel where each is strongest'
unit\t'Unit variance'"
complete -c ica -n "__fish_ica_using_subcommand separate" -l max-iter -d 'Give up after this many iterations [default: by method]' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l tolerance -d 'Stop once the steps are smaller than this [default: by method]' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l seed -d 'Picks the random starting point' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_using_subcommand separate" -l live -d 'Adapt as the samples arrive, with no fit beforehand and at most 64 ms of lag'
complete -c ica -n "__fish_ica_using_subcommand separate" -s f -l force -d 'Replace files that exist'
complete -c ica -n "__fish_ica_using_subcommand separate" -l transpose -d 'Read each row of a table or array as a channel'
complete -c ica -n "__fish_ica_using_subcommand separate" -l dereverb -d 'Also take the room\'s echoes off the voices'
complete -c ica -n "__fish_ica_using_subcommand separate" -l post-nonlinear -d 'Also learn and undo each sensor\'s distortion'
complete -c ica -n "__fish_ica_using_subcommand separate" -l json -d 'Print the summary as JSON on standard output, one line a recording'
complete -c ica -n "__fish_ica_using_subcommand separate" -l strict -d 'Exit with status 3 if there is any warning'
complete -c ica -n "__fish_ica_using_subcommand separate" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_using_subcommand separate" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c ica -n "__fish_ica_using_subcommand fit" -s o -l output -d 'Where the model goes [default: standard output]' -r -F
complete -c ica -n "__fish_ica_using_subcommand fit" -l report -d 'Also write a page that shows each source' -r -F
complete -c ica -n "__fish_ica_using_subcommand fit" -l channels -d 'Channels to use, by name, glob, number or range: Fp1,Fp2 or \'EXG*\' or 2-9, or all but \'!ECG\'' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l montage -d 'Electrode positions: a .locs, .sfp or .elc file, or BIDS electrodes.tsv' -r -F
complete -c ica -n "__fish_ica_using_subcommand fit" -l rate -d 'Sample rate, where the file has none' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l decimal -d 'The decimal mark of a table, where its numbers leave a doubt' -r -f -a "point\t''
comma\t''"
complete -c ica -n "__fish_ica_using_subcommand fit" -l raw -d 'Read audio that has no header, such as s16le:4' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l max-memory -d 'Memory to keep under, such as 64M or 4G' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l method -d 'How to separate' -r -f -a "auto\t'Choose from the recording'
entropy\t'Each source\'s own spectrum and density: the most accurate for instantaneous mixing'
fastica\t'A fixed contrast, and the fastest'
infomax\t'Extended Infomax, as in EEGLAB and Picard'
jade\t'Fourth-order cumulants, up to 64 sources'
sobi\t'Lagged covariances: parts Gaussian sources whose spectra differ'
room\t'Microphones in a room: sound with delays and echoes'
noisy\t'Noise of its own level on each channel'
sparse\t'More sources than channels, seldom active together'
cluster-mlp\t'Sparse sources behind distorting sensors, by clustering and perceptrons'"
complete -c ica -n "__fish_ica_using_subcommand fit" -s n -l sources -d 'Sources to find: a count, or `auto` to estimate it' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l track -d 'Follow sources that move' -r -f -a "auto\t'If one model clearly does not hold throughout'
on\t'Even on slight evidence'
off\t'Fit one model'"
complete -c ica -n "__fish_ica_using_subcommand fit" -l approach -d 'Find all sources together, or each among what the earlier ones leave' -r -f -a "symmetric\t'All sources are treated alike'
deflation\t'Each source is sought among what the earlier ones leave (Gram-Schmidt). All rows advance in the same pass, which ends where taking them one at a time would'"
complete -c ica -n "__fish_ica_using_subcommand fit" -l nonlinearity -d 'FastICA\'s contrast, also where it gives entropy or infomax their start' -r -f -a "tanh\t'`tanh y`: a good choice for most sources'
exp\t'`y exp(−y²/2)`: the best for heavy tails'
cube\t'`y³`: the best for light tails, and the most upset by outliers'"
complete -c ica -n "__fish_ica_using_subcommand fit" -l highpass -d 'Fit on a high-passed copy; 0 for never [default: 1 if the channels drift]' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l skip -d 'Spans in seconds that steer no fit, such as 10-25,300-' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l scale -d 'The level of the sources' -r -f -a "natural\t'As in the channel where each is strongest'
unit\t'Unit variance'"
complete -c ica -n "__fish_ica_using_subcommand fit" -l max-iter -d 'Give up after this many iterations [default: by method]' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l tolerance -d 'Stop once the steps are smaller than this [default: by method]' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l seed -d 'Picks the random starting point' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_using_subcommand fit" -s f -l force -d 'Replace a file that exists'
complete -c ica -n "__fish_ica_using_subcommand fit" -l transpose -d 'Read each row of a table or array as a channel'
complete -c ica -n "__fish_ica_using_subcommand fit" -l dereverb -d 'Also take the room\'s echoes off the voices'
complete -c ica -n "__fish_ica_using_subcommand fit" -l post-nonlinear -d 'Also learn and undo each sensor\'s distortion'
complete -c ica -n "__fish_ica_using_subcommand fit" -l json -d 'Print the summary as JSON on standard output, one line a recording'
complete -c ica -n "__fish_ica_using_subcommand fit" -l strict -d 'Exit with status 3 if there is any warning'
complete -c ica -n "__fish_ica_using_subcommand fit" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_using_subcommand fit" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c ica -n "__fish_ica_using_subcommand transform" -s m -l model -d 'The model, from `fit` or `separate`' -r -F
complete -c ica -n "__fish_ica_using_subcommand transform" -s o -l output -d 'A folder, or a .wav .flac .csv .tsv .npy .edf .bdf .vhdr .set or .fif file [default: standard output]' -r -F
complete -c ica -n "__fish_ica_using_subcommand transform" -l format -d 'Format for a folder or standard output [default: the input\'s]' -r -f -a "vhdr\t''
set\t''
fif\t''
wav\t''
raw\t''
flac\t''
csv\t''
tsv\t''
npy\t''
edf\t''
bdf\t''"
complete -c ica -n "__fish_ica_using_subcommand transform" -l bits -d 'Write audio as 16-bit or 24-bit integers [default: 32-bit floats, or 24 bits in FLAC]' -r -f -a "16\t''
24\t''
32\t''"
complete -c ica -n "__fish_ica_using_subcommand transform" -l channels -d 'Channels to use, by name, glob, number or range: Fp1,Fp2 or \'EXG*\' or 2-9, or all but \'!ECG\'' -r
complete -c ica -n "__fish_ica_using_subcommand transform" -l montage -d 'Electrode positions: a .locs, .sfp or .elc file, or BIDS electrodes.tsv' -r -F
complete -c ica -n "__fish_ica_using_subcommand transform" -l rate -d 'Sample rate, where the file has none' -r
complete -c ica -n "__fish_ica_using_subcommand transform" -l decimal -d 'The decimal mark of a table, where its numbers leave a doubt' -r -f -a "point\t''
comma\t''"
complete -c ica -n "__fish_ica_using_subcommand transform" -l raw -d 'Read audio that has no header, such as s16le:4' -r
complete -c ica -n "__fish_ica_using_subcommand transform" -l max-memory -d 'Memory to keep under, such as 64M or 4G' -r
complete -c ica -n "__fish_ica_using_subcommand transform" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_using_subcommand transform" -s f -l force -d 'Replace files that exist'
complete -c ica -n "__fish_ica_using_subcommand transform" -l transpose -d 'Read each row of a table or array as a channel'
complete -c ica -n "__fish_ica_using_subcommand transform" -l json -d 'Print the summary as JSON on standard output, one line a recording'
complete -c ica -n "__fish_ica_using_subcommand transform" -l strict -d 'Exit with status 3 if there is any warning'
complete -c ica -n "__fish_ica_using_subcommand transform" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_using_subcommand transform" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c ica -n "__fish_ica_using_subcommand clean" -s m -l model -d 'A model from `fit` or `separate` [default: fit one]' -r -F
complete -c ica -n "__fish_ica_using_subcommand clean" -l remove -d 'What to take out: eye,muscle,heart,line,channel, sources such as 1,3 or 2-4, or `none`' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l like -d 'Take out what follows these channels, such as Fp1,ECG' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l keep -d 'Take out all sources but these' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l format -d 'Format for a folder or standard output [default: the input\'s]' -r -f -a "vhdr\t''
set\t''
fif\t''
wav\t''
raw\t''
flac\t''
csv\t''
tsv\t''
npy\t''
edf\t''
bdf\t''"
complete -c ica -n "__fish_ica_using_subcommand clean" -l report -d 'Also write a page that shows each source' -r -F
complete -c ica -n "__fish_ica_using_subcommand clean" -l channels -d 'Channels to use, by name, glob, number or range: Fp1,Fp2 or \'EXG*\' or 2-9, or all but \'!ECG\'' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l montage -d 'Electrode positions: a .locs, .sfp or .elc file, or BIDS electrodes.tsv' -r -F
complete -c ica -n "__fish_ica_using_subcommand clean" -l rate -d 'Sample rate, where the file has none' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l decimal -d 'The decimal mark of a table, where its numbers leave a doubt' -r -f -a "point\t''
comma\t''"
complete -c ica -n "__fish_ica_using_subcommand clean" -l raw -d 'Read audio that has no header, such as s16le:4' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l max-memory -d 'Memory to keep under, such as 64M or 4G' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l method -d 'How to separate' -r -f -a "auto\t'Choose from the recording'
entropy\t'Each source\'s own spectrum and density: the most accurate for instantaneous mixing'
fastica\t'A fixed contrast, and the fastest'
infomax\t'Extended Infomax, as in EEGLAB and Picard'
jade\t'Fourth-order cumulants, up to 64 sources'
sobi\t'Lagged covariances: parts Gaussian sources whose spectra differ'
room\t'Microphones in a room: sound with delays and echoes'
noisy\t'Noise of its own level on each channel'
sparse\t'More sources than channels, seldom active together'
cluster-mlp\t'Sparse sources behind distorting sensors, by clustering and perceptrons'"
complete -c ica -n "__fish_ica_using_subcommand clean" -s n -l sources -d 'Sources to find: a count, or `auto` to estimate it' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l approach -d 'Find all sources together, or each among what the earlier ones leave' -r -f -a "symmetric\t'All sources are treated alike'
deflation\t'Each source is sought among what the earlier ones leave (Gram-Schmidt). All rows advance in the same pass, which ends where taking them one at a time would'"
complete -c ica -n "__fish_ica_using_subcommand clean" -l nonlinearity -d 'FastICA\'s contrast, also where it gives entropy or infomax their start' -r -f -a "tanh\t'`tanh y`: a good choice for most sources'
exp\t'`y exp(−y²/2)`: the best for heavy tails'
cube\t'`y³`: the best for light tails, and the most upset by outliers'"
complete -c ica -n "__fish_ica_using_subcommand clean" -l highpass -d 'Fit on a high-passed copy; 0 for never [default: 1 if the channels drift]' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l skip -d 'Spans in seconds that steer no fit, such as 10-25,300-' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l scale -d 'The level of the sources' -r -f -a "natural\t'As in the channel where each is strongest'
unit\t'Unit variance'"
complete -c ica -n "__fish_ica_using_subcommand clean" -l max-iter -d 'Give up after this many iterations [default: by method]' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l tolerance -d 'Stop once the steps are smaller than this [default: by method]' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l seed -d 'Picks the random starting point' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -s o -l output -d 'A folder, or a .wav .flac .csv .tsv .npy .edf .bdf .vhdr .set or .fif file [default: standard output]' -r -F
complete -c ica -n "__fish_ica_using_subcommand clean" -l track -d 'Follow sources that move' -r -f -a "auto\t'If one model clearly does not hold throughout'
on\t'Even on slight evidence'
off\t'Fit one model'"
complete -c ica -n "__fish_ica_using_subcommand clean" -l bits -d 'Write audio as 16-bit or 24-bit integers, or 32-bit floats [default: the input\'s]' -r -f -a "16\t''
24\t''
32\t''"
complete -c ica -n "__fish_ica_using_subcommand clean" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_using_subcommand clean" -l live -d 'Adapt as the samples arrive, with no prior fit'
complete -c ica -n "__fish_ica_using_subcommand clean" -l whole -d 'Subtract the whole of each source, and not just its artefact'
complete -c ica -n "__fish_ica_using_subcommand clean" -s f -l force -d 'Replace files that exist'
complete -c ica -n "__fish_ica_using_subcommand clean" -l transpose -d 'Read each row of a table or array as a channel'
complete -c ica -n "__fish_ica_using_subcommand clean" -l post-nonlinear -d 'Also learn and undo each sensor\'s distortion'
complete -c ica -n "__fish_ica_using_subcommand clean" -l json -d 'Print the summary as JSON on standard output, one line a recording'
complete -c ica -n "__fish_ica_using_subcommand clean" -l strict -d 'Exit with status 3 if there is any warning'
complete -c ica -n "__fish_ica_using_subcommand clean" -l dereverb -d 'Also take the room\'s echoes off the voices'
complete -c ica -n "__fish_ica_using_subcommand clean" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_using_subcommand clean" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c ica -n "__fish_ica_using_subcommand inspect" -l plot -d 'Also draw the result in an .svg or .png file' -r -F
complete -c ica -n "__fish_ica_using_subcommand inspect" -l channels -d 'Channels to use, by name, glob, number or range: Fp1,Fp2 or \'EXG*\' or 2-9, or all but \'!ECG\'' -r
complete -c ica -n "__fish_ica_using_subcommand inspect" -l montage -d 'Electrode positions: a .locs, .sfp or .elc file, or BIDS electrodes.tsv' -r -F
complete -c ica -n "__fish_ica_using_subcommand inspect" -l rate -d 'Sample rate, where the file has none' -r
complete -c ica -n "__fish_ica_using_subcommand inspect" -l decimal -d 'The decimal mark of a table, where its numbers leave a doubt' -r -f -a "point\t''
comma\t''"
complete -c ica -n "__fish_ica_using_subcommand inspect" -l raw -d 'Read audio that has no header, such as s16le:4' -r
complete -c ica -n "__fish_ica_using_subcommand inspect" -l max-memory -d 'Memory to keep under, such as 64M or 4G' -r
complete -c ica -n "__fish_ica_using_subcommand inspect" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_using_subcommand inspect" -l json -d 'Print one JSON object instead'
complete -c ica -n "__fish_ica_using_subcommand inspect" -s f -l force -d 'Replace the plot if it exists'
complete -c ica -n "__fish_ica_using_subcommand inspect" -l transpose -d 'Read each row of a table or array as a channel'
complete -c ica -n "__fish_ica_using_subcommand inspect" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_using_subcommand inspect" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c ica -n "__fish_ica_using_subcommand entropy" -l estimator -d 'How to estimate a channel\'s entropy' -r -f -a "auto\t'Spacings that adapt to the density: the most accurate'
parzen\t'A Gaussian kernel density'
spacing\t'Spacings of √N samples'
mixture\t'Fitted Gaussian modes, with the bounds on their entropy'"
complete -c ica -n "__fish_ica_using_subcommand entropy" -l bandwidth -d 'Make the kernel of `parzen` FACTOR × σ × N^(-1/5) wide [default: 0.5]' -r
complete -c ica -n "__fish_ica_using_subcommand entropy" -l modes -d 'A mixture density, as MEAN:WEIGHT[:SIGMA],...' -r
complete -c ica -n "__fish_ica_using_subcommand entropy" -l sigma -d 'Standard deviation of the modes that give none, or a range FROM:TO[:COUNT]' -r
complete -c ica -n "__fish_ica_using_subcommand entropy" -l kernel -d 'The shape of the modes' -r -f -a "gaussian\t''
uniform\t''
laplace\t''"
complete -c ica -n "__fish_ica_using_subcommand entropy" -l unit -d 'The unit of entropies' -r -f -a "nats\t''
bits\t''"
complete -c ica -n "__fish_ica_using_subcommand entropy" -l plot -d 'Also draw the result in an .svg or .png file' -r -F
complete -c ica -n "__fish_ica_using_subcommand entropy" -l channels -d 'Channels to use, by name, glob, number or range: Fp1,Fp2 or \'EXG*\' or 2-9, or all but \'!ECG\'' -r
complete -c ica -n "__fish_ica_using_subcommand entropy" -l montage -d 'Electrode positions: a .locs, .sfp or .elc file, or BIDS electrodes.tsv' -r -F
complete -c ica -n "__fish_ica_using_subcommand entropy" -l rate -d 'Sample rate, where the file has none' -r
complete -c ica -n "__fish_ica_using_subcommand entropy" -l decimal -d 'The decimal mark of a table, where its numbers leave a doubt' -r -f -a "point\t''
comma\t''"
complete -c ica -n "__fish_ica_using_subcommand entropy" -l raw -d 'Read audio that has no header, such as s16le:4' -r
complete -c ica -n "__fish_ica_using_subcommand entropy" -l max-memory -d 'Memory to keep under, such as 64M or 4G' -r
complete -c ica -n "__fish_ica_using_subcommand entropy" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_using_subcommand entropy" -l json -d 'Print JSON [default: text on a terminal, CSV in a pipe]'
complete -c ica -n "__fish_ica_using_subcommand entropy" -s f -l force -d 'Replace the plot if it exists'
complete -c ica -n "__fish_ica_using_subcommand entropy" -l transpose -d 'Read each row of a table or array as a channel'
complete -c ica -n "__fish_ica_using_subcommand entropy" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_using_subcommand entropy" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c ica -n "__fish_ica_using_subcommand landscape" -s m -l model -d 'Scan two sources of this model; --channels then gives their numbers' -r -F
complete -c ica -n "__fish_ica_using_subcommand landscape" -l steps -d 'Angles from 0 to π' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l contrast -d 'Also scan FastICA\'s contrast, as the entropy that it implies' -r -f -a "tanh\t'`tanh y`: a good choice for most sources'
exp\t'`y exp(−y²/2)`: the best for heavy tails'
cube\t'`y³`: the best for light tails, and the most upset by outliers'"
complete -c ica -n "__fish_ica_using_subcommand landscape" -l density-at -d 'Give the density at these angles instead, such as 0.3,pi/4,0.24pi' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l estimator -d 'The kernel density behind a recording\'s entropies' -r -f -a "auto\t'A kernel that widens in the tails, as in `--method entropy`'
parzen\t'A kernel of one width'"
complete -c ica -n "__fish_ica_using_subcommand landscape" -l bandwidth -d 'Make the kernel FACTOR × σ × N^(-1/5) wide' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l modes -d 'A source\'s density, as MEAN:WEIGHT[:SIGMA],...; give it once for each source' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l sigma -d 'Standard deviation of the modes that give none' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l kernel -d 'The shape of the modes, for all sources or for each' -r -f -a "gaussian\t''
uniform\t''
laplace\t''"
complete -c ica -n "__fish_ica_using_subcommand landscape" -l unit -d 'The unit of entropies' -r -f -a "nats\t''
bits\t''"
complete -c ica -n "__fish_ica_using_subcommand landscape" -l plot -d 'Also draw the result in an .svg or .png file' -r -F
complete -c ica -n "__fish_ica_using_subcommand landscape" -l channels -d 'Channels to use, by name, glob, number or range: Fp1,Fp2 or \'EXG*\' or 2-9, or all but \'!ECG\'' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l montage -d 'Electrode positions: a .locs, .sfp or .elc file, or BIDS electrodes.tsv' -r -F
complete -c ica -n "__fish_ica_using_subcommand landscape" -l rate -d 'Sample rate, where the file has none' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l decimal -d 'The decimal mark of a table, where its numbers leave a doubt' -r -f -a "point\t''
comma\t''"
complete -c ica -n "__fish_ica_using_subcommand landscape" -l raw -d 'Read audio that has no header, such as s16le:4' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l max-memory -d 'Memory to keep under, such as 64M or 4G' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_using_subcommand landscape" -l json -d 'Print JSON [default: text on a terminal, CSV in a pipe]'
complete -c ica -n "__fish_ica_using_subcommand landscape" -s f -l force -d 'Replace the plot if it exists'
complete -c ica -n "__fish_ica_using_subcommand landscape" -l transpose -d 'Read each row of a table or array as a channel'
complete -c ica -n "__fish_ica_using_subcommand landscape" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_using_subcommand landscape" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c ica -n "__fish_ica_using_subcommand export" -s m -l model -d 'The model, from `fit` or `separate`; `-` is standard input' -r -F
complete -c ica -n "__fish_ica_using_subcommand export" -s o -l output -d 'A C header, or NAME-ica.fif for MNE [default: a header on standard output]' -r -F
complete -c ica -n "__fish_ica_using_subcommand export" -l name -d 'What the header\'s names start with, as in NAME_transform' -r
complete -c ica -n "__fish_ica_using_subcommand export" -l threads -d 'Threads to use [default: all cores]' -r
complete -c ica -n "__fish_ica_using_subcommand export" -s f -l force -d 'Replace a file that exists'
complete -c ica -n "__fish_ica_using_subcommand export" -s q -l quiet -d 'Print only warnings and errors'
complete -c ica -n "__fish_ica_using_subcommand export" -s h -l help -d 'Print help (see more with \'--help\')'
