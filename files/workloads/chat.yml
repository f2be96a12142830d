# Advice, explanation and prose. A change to this text changes what `bench` and `tune` measure.
format: 1
questions:
  - >-
    My sourdough comes out dense, with a tight crumb and a pale crust, though the starter doubles in six hours. The
    kitchen is about 18 degrees. What is most likely wrong, and what should I change first?
  - >-
    Explain to a curious twelve-year-old why the seasons happen, and why it is summer in Australia when it is winter
    in Canada. Suggest something that we could try at the kitchen table.
  - >-
    I have to tell a colleague whom I like that her reports keep arriving late and that I have been covering for her.
    Help me plan that talk. She has had a hard year, and I am not her manager.
  - >-
    Write the opening of a short story in which the keeper of a mountain hut finds, on the last day of the season, a
    name in the guest book that was written before she unlocked the door.
  - |
    Make this notice friendlier and easier to follow, then give me a version short enough for a text message.

    Residents are advised that, owing to the replacement of the rising main, the supply of water to all flats will be
    suspended between the hours of 08:00 and 16:00 on Tuesday next. Access to the kitchen of each flat will be
    required. Residents who are unable to be present must deposit a key with the caretaker no later than Monday noon.
    The management accepts no responsibility for appliances left running.
  - >-
    We have four days in Portugal in March with no car, a child of six and a grandparent who cannot manage steep
    hills. Would you choose Lisbon, Porto or somewhere else? Sketch the four days.
  - >-
    What is the difference between a bond's coupon and its yield, and why do prices fall when interest rates rise?
    Use one small example with round numbers.
  - >-
    Give the strongest case for a town making its buses free, then the strongest case against it. What evidence would
    settle the matter for a town of eighty thousand people?
  - >-
    I am forty-five, have not run since school, and want to finish ten kilometres in five months. I can train three
    times a week. Lay out a plan, and tell me which aches I should take seriously.
  - >-
    How did the printing press change Europe in its first hundred years? I know the usual story about the Reformation,
    so tell me about the effects that are less often mentioned.
  - |
    Translate this into French and into German, and point out any phrase that does not carry over well.

    Thanks for bearing with us. The part that we were waiting for has finally turned up, so your bicycle should be good
    to go by Friday. We also noticed that the brake pads are on their last legs. Give us a ring if you would like us to
    swap them while we are at it.
  - >-
    Our garden faces north, has heavy clay, and gets three hours of sun in summer. What could I plant so that there is
    something to look at in every season, with little work?
  - >-
    Write a toast of about two minutes for my brother's wedding. He repairs church organs, she is a vet, and they met
    when her dog ate his sandwich on a ferry. It should be warm and a little funny.
  - >-
    A test for a rare illness is right 99 times in 100, and mine was positive. Why does my doctor say that I probably
    do not have it? Take me through the reasoning slowly.
  - >-
    I run a bakery with five staff, and a supermarket is opening across the road. Ask me the questions that you would
    need answered, and say what you would advise for the likely answers.
  - >-
    Is a ship that has had every plank replaced still the same ship? Tell me how three different philosophers might
    answer, and which answer you find the most useful in everyday life.
