from pathlib import Path

import webrtcvad

FRAME = 480  # Bytes in 30 ms at 8 kHz.
audio, detector = Path("source/test-audio.raw").read_bytes(), webrtcvad.Vad(3)
frames = [audio[start : start + FRAME] for start in range(0, len(audio) - FRAME, FRAME)]
speech = [detector.is_speech(frame, 8000) for frame in frames]
# The recording is a word between two silences.
assert (speech[0], any(speech), speech[-1]) == (False, True, False), speech
